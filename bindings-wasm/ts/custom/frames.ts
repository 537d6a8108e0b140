// A codec's frames as JSON, and back. A bigint is a number with all its digits, and bytes are `{ $bytes }`.

import { asBytes } from "../host/inbound.ts";

/** The core refuses a deeper frame. This also ends a cycle. */
const DEEPEST = 128;
/** `String.fromCharCode` takes its bytes on the stack. */
const BYTES_AT_ONCE = 8192;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);

/** The JSON form of a value that is bytes, and nothing for any other. */
export function bytesAsJson(value: unknown): { $bytes: string } | undefined {
  const bytes = asBytes(value);
  if (!bytes || !["Uint8Array", "ArrayBuffer", "DataView"].includes(tagOf(value))) return undefined;
  let binary = "";
  for (let at = 0; at < bytes.length; at += BYTES_AT_ONCE) {
    binary += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + BYTES_AT_ONCE));
  }
  return { $bytes: btoa(binary) };
}

function writeMembers(members: Iterable<[unknown, unknown]>, depth: number): string {
  const written = [];
  for (const [key, value] of members) {
    if (typeof key === "object" && key)
      throw new Error("a frame has a Map with an object as a key");
    if (value !== undefined) written.push(`${JSON.stringify(String(key))}:${write(value, depth)}`);
  }
  return `{${written.join(",")}}`;
}

function writeObject(value: object, depth: number): string {
  if (depth > DEEPEST) throw new Error(`a frame is circular, or over ${DEEPEST} levels deep`);
  const bytes = bytesAsJson(value);
  if (bytes) return JSON.stringify(bytes);
  if ("toJSON" in value && typeof value.toJSON === "function") return write(value.toJSON(), depth);
  const tag = tagOf(value);
  if (tag === "Promise") throw new Error("a frame holds a promise; a codec cannot be async");
  if (tag === "Map") return writeMembers(value as Map<unknown, unknown>, depth);
  if (!(Symbol.iterator in value)) return writeMembers(Object.entries(value), depth);
  return `[${Array.from(value as Iterable<unknown>, (item) => write(item, depth)).join(",")}]`;
}

function write(value: unknown, depth: number): string {
  switch (typeof value) {
    case "object":
      return value ? writeObject(value, depth + 1) : "null";
    case "bigint":
      return String(value);
    case "number":
      return Number.isFinite(value) ? String(value) : `"${value}"`;
    case "function":
    case "symbol":
      throw new Error(`a frame holds a ${typeof value}, which JSON cannot carry`);
    default:
      return JSON.stringify(value ?? null);
  }
}

/** One line of JSON. It throws on what it would have to drop. */
export const writeFrame = (frame: unknown): string => write(frame, 0);

function fromBase64(text: string): Uint8Array {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

/** A frame as `encode` gets it: with its bytes, and a bigint for each whole number beyond 2^53. */
export function readFrame(json: string): unknown {
  // Not every runtime shows a reviver a number's digits, so they cross under a key that no frame has.
  const digits = `digits${Math.random()}`;
  const marked = json.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token))
      ? `{"${digits}":"${token}"}`
      : token,
  );
  return JSON.parse(marked, (_key, value: unknown) => {
    if (typeof value !== "object" || !value || Object.keys(value).length !== 1) return value;
    const { [digits]: whole, $bytes } = value as Record<string, unknown>;
    if (typeof whole === "string") return BigInt(whole);
    return typeof $bytes === "string" && BASE64.test($bytes) ? fromBase64($bytes) : value;
  });
}
