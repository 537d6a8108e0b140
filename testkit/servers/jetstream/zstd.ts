// Jetstream's compression, with a dictionary that the `zstd` program trains.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { constants, zstdCompressSync } from "node:zlib";
import { EventLog } from "./event-log.ts";
import { eventFrame, type Wire } from "./wire.ts";

export const DICTIONARY_PATH = "/xrpc/network.bsky.jetstream.getZstdDictionary";

/** The real dictionaries have 112,640 bytes, which is also the program's default. */
export function trainDictionary(frames: string[], id: number): Buffer {
  const folder = mkdtempSync(join(tmpdir(), "restitch-zstd-"));
  try {
    const names = frames.map((_, at) => `${at}.json`);
    frames.forEach((frame, at) => writeFileSync(join(folder, names[at]!), frame));
    execFileSync("zstd", ["-q", "--train", `--dictID=${id}`, "-o", "dictionary", ...names], {
      cwd: folder,
      stdio: "pipe",
    });
    return readFileSync(join(folder, "dictionary"));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** One that is trained on the kit's own events. */
export function dictionaryOf(wire: Wire, id: number): Buffer {
  const log = new EventLog();
  log.generate(400);
  const frameAt = (_: unknown, at: number) => eventFrame(wire, log.at(at), at, at)!;
  return trainDictionary(Array.from({ length: log.length }, frameAt), id);
}

export const idOf = (dictionary: Uint8Array): number => Buffer.from(dictionary).readUInt32LE(4);

export function compress(frame: string | Buffer, dictionary: Uint8Array): Buffer {
  const params = { [constants.ZSTD_c_checksumFlag]: 1 };
  return zstdCompressSync(frame, { dictionary, params });
}
