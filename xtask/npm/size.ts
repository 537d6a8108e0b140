// Checks what each entry adds to an app: bundled, minified and gzipped, with its wasm.

import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

/** In kB. The target is the goal. The ceiling is what fails, so that growth is a decision. */
const LIMITS: Record<string, { ceiling: number; target?: number }> = {
  jetstream: { ceiling: 187, target: 70 },
  custom: { ceiling: 258, target: 70 },
  nostr: { ceiling: 315, target: 125 },
  protocols: { ceiling: 2.5 },
  indexeddb: { ceiling: 1.7 },
  react: { ceiling: 1.8 },
  "nostr/websocket": { ceiling: 3.5 },
};

/** Words by which the code for event streams and codecs shows, in JavaScript and in wasm. */
const CUSTOM_ONLY = ["opaqueredirect", "notDecoded", "$bytes", "text/event-stream"];

async function bundle(entry: string): Promise<Uint8Array> {
  const { outputFiles } = await build({
    stdin: { contents: `export * from "restitch/${entry}";`, resolveDir: "." },
    bundle: true,
    minify: true,
    format: "esm",
    external: ["react"],
    write: false,
  });
  return outputFiles[0]!.contents;
}

for (const [entry, { ceiling, target }] of Object.entries(LIMITS)) {
  const size = gzipSync(await bundle(entry), { level: 9 }).length / 1000;
  const notes = [`${size > ceiling ? "OVER" : "under"} its ceiling of ${ceiling}`];
  if (target) notes.push(`${size > target ? "misses" : "meets"} its target of ${target}`);
  console.log(`restitch/${entry.padEnd(16)}${size.toFixed(1).padStart(6)} kB  ${notes.join(", ")}`);
  if (size > ceiling) process.exitCode = 1;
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
