import { isBun } from "./runtime.ts";

const SCRATCH_BYTES = 1 << 16;

let encoder: TextEncoder | undefined;
let scratch: Uint8Array | undefined;

/** The bytes are valid until the next call: allocating for each frame costs more than parsing it. */
export function toUtf8(text: string): Uint8Array {
  encoder ??= new TextEncoder();
  if (text.length * 3 > SCRATCH_BYTES) return encoder.encode(text);
  scratch ??= new Uint8Array(SCRATCH_BYTES);
  return scratch.subarray(0, encoder.encodeInto(text, scratch).written);
}

/** The standard takes one character of a header for each byte. Bun and Workers encode text themselves. */
function encodesHeaders(): boolean {
  try {
    return isBun() || new Headers({ probe: "€" }).has("probe");
  } catch {
    return false;
  }
}

/** Headers in the form that makes this runtime send them as UTF-8. */
export function utf8Headers(headers: Record<string, string>): Record<string, string> {
  const encode = (value: string): string =>
    /[^ -~]/.test(value) && !encodesHeaders()
      ? Array.from(toUtf8(value), (byte) => String.fromCharCode(byte)).join("")
      : value;
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, encode(value)]));
}
