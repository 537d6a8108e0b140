// node xtask/swift/api.ts <symbol graph>
// Prints a module's public API, one sorted line for each declaration.

import { readFileSync } from "node:fs";

interface SymbolGraph {
  symbols: {
    identifier: { precise: string };
    pathComponents: string[];
    declarationFragments: { spelling: string }[];
  }[];
  relationships: { kind: string; source: string; target: string; targetFallback?: string }[];
}

const graph = JSON.parse(readFileSync(process.argv[2] ?? "", "utf8")) as SymbolGraph;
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
console.log(lines.sort().join("\n"));
