// node xtask/swift/samples.ts <page> <directory>
// Writes each Swift sample of a page to a file of its own. One that needs SwiftUI is compiled for
// iOS, and elsewhere only parsed. One that names a file of the examples must be part of that file.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const [page = "", directory = ""] = process.argv.slice(2);
const blocks = readFileSync(page, "utf8").matchAll(/^```swift\n(.*?)^```$/gms);
const samples = [...blocks]
  .map(([, code = ""]) => code)
  .filter((code) => !code.startsWith("// Package.swift"));
assert(samples.length > 0, `${page} has no Swift sample.`);

const unindented = (code: string) => code.replaceAll(/^ +/gm, "");

samples.forEach((code, index) => {
  const [heading, example] = /^\/\/ (examples\/\S+)\n/.exec(code) ?? [];
  if (heading && example) {
    const source = readFileSync(join(import.meta.dirname, "../..", example), "utf8");
    const isQuoted = unindented(source).includes(unindented(code.slice(heading.length)));
    assert(isQuoted, `${page} differs from ${example}.`);
    return;
  }
  const body = code.includes("import SwiftUI") ? `#if os(iOS)\n${code}#endif\n` : code;
  writeFileSync(join(directory, `Sample${index}.swift`), `import Restitch\n${body}`);
});
