// Runs an app's codec on a socket's messages, and tells the core what came of it.

import type { CustomCore } from "../core.ts";
import { checkFunctions, invalid, messageOf } from "../errors.ts";
import { asBytes, type Message } from "../host/inbound.ts";
import type { Translator } from "../host/socket.ts";
import { toUtf8 } from "../host/utf8.ts";
import { readFrame, writeFrame } from "./frames.ts";
import type { Codec } from "./types.ts";

export function checkCodec(codec: Codec): void {
  if (typeof codec !== "object") throw invalid("codec", "must be an object with `decode`");
  if (typeof codec.decode !== "function") throw invalid("codec.decode", "must be a function");
  checkFunctions({ "codec.encode": codec.encode });
}

function wrongResult(method: keyof Codec, result: unknown, wanted: string): Error {
  let found = result == null ? String(result) : `a value of type ${typeof result}`;
  if (typeof (result as Partial<Promise<unknown>> | null)?.then === "function") {
    // Its rejection would otherwise end the process.
    Promise.resolve(result).catch(() => {});
    found = "a promise; a codec cannot be async";
  }
  return new Error(`codec.${method} must return ${wanted}, but returned ${found}`);
}

function decode(codec: Codec, message: Message): string {
  const frames: unknown = codec.decode(message);
  if (!Array.isArray(frames)) throw wrongResult("decode", frames, "an array of frames");
  return Array.from(frames, writeFrame).join("\n");
}

function encode(codec: Codec, json: string): Message {
  const frame = readFrame(json);
  if (!codec.encode) return typeof frame === "string" ? frame : json;
  const result: unknown = codec.encode(frame);
  const message = typeof result === "string" ? result : asBytes(result);
  if (message === undefined) throw wrongResult("encode", result, "a string or a Uint8Array");
  // Some encoders write each message into the same buffer, and some sockets send from it later.
  return message.slice();
}

export function translatorOf(codec: Codec, core: CustomCore, id: number): Translator {
  return {
    receive(message) {
      let lines: string;
      try {
        lines = decode(codec, message);
      } catch (thrown) {
        return core.notDecoded(id, messageOf(thrown));
      }
      core.decoded(id, toUtf8(lines));
    },
    encode(text) {
      try {
        return encode(codec, text);
      } catch (thrown) {
        core.notEncoded(id, text, messageOf(thrown));
        return undefined;
      }
    },
  };
}
