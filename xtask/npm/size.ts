// Checks what each entry adds to an app: bundled, minified and gzipped, with its wasm.

import { gzipSync } from "node:zlib";
import { build } from "esbuild";

/** In kB. The target is the goal. The ceiling is what fails, so that growth is a decision. */
const LIMITS: Record<string, { ceiling: number; target?: number }> = {
  jetstream: { ceiling: 178, target: 70 },
  custom: { ceiling: 207, target: 70 },
  nostr: { ceiling: 282, target: 125 },
  indexeddb: { ceiling: 1.7 },
  react: { ceiling: 1.7 },
};

async function gzippedKb(entry: string): Promise<number> {
  const { outputFiles } = await build({
    stdin: { contents: `export * from "restitch/${entry}";`, resolveDir: "." },
    bundle: true,
    minify: true,
    format: "esm",
    external: ["react"],
    write: false,
  });
  return gzipSync(outputFiles[0]!.contents, { level: 9 }).length / 1000;
}

for (const [entry, { ceiling, target }] of Object.entries(LIMITS)) {
  const size = await gzippedKb(entry);
  const notes = [`${size > ceiling ? "OVER" : "under"} its ceiling of ${ceiling}`];
  if (target) notes.push(`${size > target ? "misses" : "meets"} its target of ${target}`);
  console.log(`restitch/${entry.padEnd(10)}${size.toFixed(1).padStart(6)} kB  ${notes.join(", ")}`);
  if (size > ceiling) process.exitCode = 1;
}
