// Writes the two modules that start one protocol's wasm: the wasm as text, and what loads that on demand.

import * as fs from "node:fs";
import { join } from "node:path";
import { ALPHABET, type Embedded, SINGLES } from "../../bindings-wasm/ts/embedding.ts";

function embed(bytes: Uint8Array): Embedded {
  const counts = new Uint32Array(256);
  for (const byte of bytes) counts[byte]!++;
  const byRank = [...counts.keys()].sort((a, b) => counts[b]! - counts[a]!);
  const codes: string[] = [];
  byRank.forEach((byte, rank) => {
    const [first, second] = [
      (rank - SINGLES) / ALPHABET.length,
      (rank - SINGLES) % ALPHABET.length,
    ];
    codes[byte] =
      rank < SINGLES ? ALPHABET[rank]! : ALPHABET[SINGLES + Math.floor(first)]! + ALPHABET[second];
  });
  return [byRank, Array.from(bytes, (byte) => codes[byte]).join("")];
}

/** `build` tells this build from every other, whose tabs must not share sockets with it. */
export function writeLoader(folder: string, build: string): void {
  const isJetstream = fs
    .readFileSync(join(folder, "core.js"), "utf8")
    .includes("function eventText");
  const parts = `checkpointText, Core, imports, start${isJetstream ? ", eventText" : ""}`;
  const embedded = JSON.stringify(embed(fs.readFileSync(join(folder, "core_bg.wasm"))));
  fs.writeFileSync(
    join(folder, "embedded.ts"),
    `export default ${embedded} as [number[], string];\n`,
  );
  fs.writeFileSync(
    join(folder, "load.ts"),
    `import { loader } from "../../load.ts";
import { ${parts} } from "./core.js";
const glue = { ${parts}, build: "${build}" };
export const load = /* @__PURE__ */ loader(glue, () => import("./embedded.ts"));\n`,
  );
}
