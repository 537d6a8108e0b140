// Checks what each entry adds to an app, bundled, minified and gzipped: to its first chunk, and in all.

import { readFileSync } from "node:fs";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { build } from "esbuild";

/** In kB. The target is the goal. The ceiling is what fails, so that growth is a decision. */
const LIMITS: Record<string, { first: number; ceiling: number; target?: number }> = {
  jetstream: { first: 20, ceiling: 232, target: 100 },
  custom: { first: 20, ceiling: 302, target: 125 },
  nostr: { first: 20, ceiling: 367, target: 170 },
  zstd: { first: 20, ceiling: 240 },
  protocols: { first: 2.5, ceiling: 2.5 },
  indexeddb: { first: 17, ceiling: 17 },
  react: { first: 6, ceiling: 6 },
  "nostr/websocket": { first: 3.5, ceiling: 3.5 },
};

/** Words by which the code for event streams and codecs shows, in JavaScript and in wasm. */
const CUSTOM_ONLY = ["opaqueredirect", "notDecoded", "$bytes", "text/event-stream"];

/** The code that a page loads at once. Without splitting, that is all of it. */
async function bundle(entry: string, splitting = false) {
  const { outputFiles, metafile } = await build({
    stdin: { contents: `export * from "restitch/${entry}";`, resolveDir: "." },
    bundle: true,
    minify: true,
    format: "esm",
    external: ["react"],
    splitting,
    outdir: "out",
    metafile: true,
    write: false,
  });
  const atOnce = new Set(["out/stdin.js"]);
  for (const path of atOnce) {
    const { imports } = metafile.outputs[path]!;
    for (const { path, kind, external } of imports)
      if (kind === "import-statement" && !external) atOnce.add(path);
  }
  const loaded = outputFiles.filter((file) => [...atOnce].some((path) => file.path.endsWith(path)));
  return Buffer.concat(loaded.map((file) => file.contents));
}

const gzipped = (code: Buffer): number => gzipSync(code, { level: 9 }).length / 1000;

for (const [entry, { first, ceiling, target }] of Object.entries(LIMITS)) {
  const whole = await bundle(entry);
  const [atOnce, size] = [gzipped(await bundle(entry, true)), gzipped(whole)];
  const against = (size: number, limit: number) =>
    `${size.toFixed(1)} kB (${size > limit ? "OVER" : "at most"} ${limit})`;
  const notes = [`first chunk ${against(atOnce, first)}`, `whole ${against(size, ceiling)}`];
  if (target) {
    notes.push(`${size > target ? "misses" : "meets"} its target of ${target}`);
    notes.push(`${(brotliCompressSync(whole).length / 1000).toFixed(1)} kB with Brotli`);
  }
  console.log(`restitch/${entry.padEnd(16)}${notes.join(", ")}`);
  if (atOnce > first || size > ceiling) process.exitCode = 1;
}

for (const entry of ["nostr", "jetstream", "custom"]) {
  const code = Buffer.concat([await bundle(entry), readFileSync(`lib/wasm/${entry}.wasm`)]);
  // The custom entry must have every word, or a rename would leave this checking nothing.
  const isCustom = entry === "custom";
  for (const word of CUSTOM_ONLY.filter((each) => code.includes(each) !== isCustom)) {
    console.log(`restitch/${entry} ${isCustom ? "lacks" : "should not have"} "${word}"`);
    process.exitCode = 1;
  }
}
