// Jetstream's compression. It is an entry of its own, so that only an app which asks for it gets the decoder.

import type { CustomCore } from "./core.ts";
import { EventStream } from "./custom/event-stream.ts";
import { Fetcher } from "./custom/fetcher.ts";
import { invalid } from "./errors.ts";
import { load } from "./generated/zstd/load.ts";
import type { Dial } from "./host/host.ts";
import { asBytes } from "./host/inbound.ts";
import { type Compression, PARTS } from "./jetstream/compression.ts";

export type { Compression };

export interface ZstdOptions {
  /** The server's dictionary. The v1 wire needs it, and a v2 server is asked for its own. */
  dictionary?: Uint8Array | ArrayBuffer;
}

const download: Dial = (core, id, target) =>
  new EventStream(core as CustomCore, id, target, new Fetcher({}));

/** The value for a Jetstream client's `compression` option. */
export function zstd(options?: ZstdOptions): Compression {
  if (asBytes(options)) throw invalid("options", "must be an object, as in { dictionary }");
  const { dictionary, ...unknown } = options ?? {};
  const bytes = asBytes(dictionary);
  if (dictionary != null && !bytes)
    throw invalid("dictionary", "must be bytes; read its file without an encoding, and await that");
  const base64 = bytes && btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return { ...unknown, dictionary: base64, [PARTS]: { load, download } } as Compression;
}
