// node xtask/swift/api.ts <folder of symbol graphs> <module>...
// Prints the modules' public API, one sorted line for each declaration.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

interface SymbolGraph {
  symbols: {
    identifier: { precise: string };
    pathComponents: string[];
    declarationFragments: { spelling: string }[];
  }[];
  relationships: { kind: string; source: string; target: string; targetFallback?: string }[];
}

const [folder = "", ...modules] = process.argv.slice(2);
// What a module adds to another's types is in a file named <module>@<other>.
const graphs = readdirSync(folder)
  .filter((name) => modules.includes(name.split(/[.@]/)[0] ?? ""))
  .map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")) as SymbolGraph);
const graph: SymbolGraph = {
  symbols: graphs.flatMap(({ symbols }) => symbols),
  relationships: graphs.flatMap(({ relationships }) => relationships),
};
// What the standard library's protocols add to a type depends on the compiler's version. A mirror
// shows as its conformance.
const symbols = graph.symbols.filter(
  ({ identifier, pathComponents }) =>
    !identifier.precise.includes("::SYNTHESIZED::") && pathComponents.at(-1) !== "customMirror",
);
const names = new Map(
  symbols.map((each) => [each.identifier.precise, each.pathComponents.join(".")]),
);
const SUPERTYPES = ["conformsTo", "inheritsFrom"];
const IMPLIED = /^Swift\.(Copyable|Escapable|BitwiseCopyable|SendableMetatype)$/;

const lines = symbols.map(({ identifier, pathComponents, declarationFragments }) => {
  const related = graph.relationships.filter(({ source }) => source === identifier.precise);
  const supertypes = related
    .filter(({ kind }) => SUPERTYPES.includes(kind))
    .map(({ target, targetFallback }) => names.get(target) ?? targetFallback ?? target)
    .filter((name) => !IMPLIED.test(name));
  const notes = [...new Set(supertypes)].sort();
  if (related.some(({ kind }) => kind === "requirementOf")) notes.push("requirement");
  const declaration = declarationFragments.map(({ spelling }) => spelling).join("");
  const owner = pathComponents.slice(0, Math.max(1, pathComponents.length - 1)).join(".");
  return `${owner}: ${declaration.replaceAll(/\s+/g, " ")}${notes.length > 0 ? ` [${notes.join(", ")}]` : ""}`;
});
// A module that exports another repeats its symbols.
console.log([...new Set(lines)].sort().join("\n"));
