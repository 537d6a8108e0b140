import assert from "node:assert/strict";
import { test } from "node:test";
import { parsePage, read, textOf } from "./pages.ts";

/** The core never sees this one, which comes before it is loaded. */
const JAVASCRIPT_ONLY = ["load-failed", "wasm-blocked"];

const captures = (text: string, pattern: RegExp): string[] =>
  [...text.matchAll(pattern)].map((match) => match[1]!);

const coreCodes = captures(read("core/src/api/error.rs"), /^ +\w+ = "([^"]+)",$/gm);
const codes = [...coreCodes, ...JAVASCRIPT_ONLY].sort();

test("docs/errors.md has one row for each error code, and no other", async () => {
  const { nodes } = await parsePage("docs/errors.md");
  const listed = nodes
    .filter(({ type }) => type === "table")
    .map((table) => table.children!.map((row) => textOf(row.children![0]!)))
    .flatMap(([heading, ...cells]) => (heading === "Code" ? cells : []));
  assert.deepEqual(listed.sort(), codes);
});

test("the package's ErrorCode has the same codes", () => {
  const [union = ""] = captures(read("lib/types/errors.d.ts"), /type ErrorCode =([^;]+);/g);
  assert.deepEqual(captures(union, /"([^"]+)"/g).sort(), codes);
});
