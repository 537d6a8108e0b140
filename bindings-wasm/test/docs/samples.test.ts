import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import ts from "typescript";
import { manual, type Page, parsePage, ROOT } from "./pages.ts";

const EXTENSIONS: Record<string, string> = {
  ts: "ts",
  typescript: "ts",
  tsx: "tsx",
  js: "js",
  javascript: "js",
  jsx: "jsx",
};

const OPTIONS: ts.CompilerOptions = {
  strict: true,
  allowJs: true,
  checkJs: true,
  noEmit: true,
  skipLibCheck: true,
  target: ts.ScriptTarget.ES2022,
  module: ts.ModuleKind.NodeNext,
  // So that no sample can lean on another's names.
  moduleDetection: ts.ModuleDetectionKind.Force,
  jsx: ts.JsxEmit.ReactJSX,
  lib: ["lib.esnext.d.ts", "lib.dom.d.ts", "lib.dom.iterable.d.ts"],
  types: ["node"],
};

interface Sample {
  page: string;
  /** The line of its opening fence. */
  line: number;
  code: string;
}

/** By a file name inside the package, from where `restitch` resolves to the build in lib/. */
function samplesOf(pages: Page[]): Map<string, Sample> {
  const samples = new Map<string, Sample>();
  for (const { path, nodes } of pages) {
    for (const { type, lang, value = "", position } of nodes) {
      const extension = type === "code" && EXTENSIONS[lang ?? ""];
      if (!extension) continue;
      const { line } = position.start;
      samples.set(join(ROOT, `${path}.${line}.${extension}`), { page: path, line, code: value });
    }
  }
  return samples;
}

function typeErrors(samples: Map<string, Sample>): string[] {
  const host = ts.createCompilerHost(OPTIONS);
  host.getCurrentDirectory = () => ROOT;
  host.readFile = (file) => samples.get(file)?.code ?? ts.sys.readFile(file);
  const program = ts.createProgram([...samples.keys()], OPTIONS, host);

  return ts.getPreEmitDiagnostics(program).map(({ file, start = 0, messageText }) => {
    const message = ts.flattenDiagnosticMessageText(messageText, "\n");
    const sample = file && samples.get(file.fileName);
    if (!sample) return `${file?.fileName ?? "tsc"}: ${message}`;
    const line = sample.line + 1 + file.getLineAndCharacterOfPosition(start).line;
    return `${sample.page}:${line}: ${message}`;
  });
}

const WRONG = `
\`\`\`ts
import { connect } from "restitch/nostr";
await connect({ relays: 1 });
\`\`\`

\`\`\`js
import { connect } from "restitch/jetstream";
(await connect({ urls: "wss://jetstream.example" })).publish();
\`\`\`
`;

const samples = samplesOf(await manual());
const errors = typeErrors(
  new Map([...samples, ...samplesOf([await parsePage("wrong.md", WRONG)])]),
);
const isPlanted = (error: string): boolean => error.startsWith("wrong.md:");

test("every sample in the manual type-checks against the built package", () => {
  assert.ok([...samples.values()].some(({ page }) => page === "README.md"));
  assert.deepEqual(
    errors.filter((error) => !isPlanted(error)),
    [],
  );
});

test("every sample in the manual of 0.1 still type-checks", async () => {
  const released = samplesOf([await parsePage("bindings-wasm/test/docs/released-samples.md")]);
  assert.equal(released.size, 23);
  assert.deepEqual(typeErrors(released), []);
});

const BOTH_WAYS = `
\`\`\`ts
import type * as Tools from "nostr-tools";
import type { Filter, NostrClient, NostrEvent } from "restitch/nostr";
declare const client: NostrClient, ours: [Filter, NostrEvent], theirs: [Tools.Filter, Tools.Event];
export const toTools: typeof theirs = ours;
export const fromTools: typeof ours = theirs;
client.subscribe([theirs[0], { kinds: [1], "#t": ["a"] } as const], { relays: { "wss://a": theirs[0] } });
await client.publish(theirs[1]);
\`\`\`
`;

test("filters and events type-check both ways with nostr-tools", async () => {
  assert.deepEqual(typeErrors(samplesOf([await parsePage("both.md", BOTH_WAYS)])), []);
});

test("a wrong sample is found, in TypeScript and in JavaScript", () => {
  const places = errors.filter(isPlanted).map((error) => error.split(": ")[0]);
  assert.deepEqual(places, ["wrong.md:4", "wrong.md:9"]);
});
