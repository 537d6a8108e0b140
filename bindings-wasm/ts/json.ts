import { invalid, messageOf, RestitchError } from "./errors.ts";

/** The largest count or delay that the core takes. */
const UNLIMITED = 2 ** 31 - 1;
/** Bounds for which even that would be too near. */
const OPEN_ENDED = ["maxCatchUp", "until"];

const { rawJSON } = JSON as { rawJSON?(text: string): unknown };

/** Keeps what `JSON.stringify` would throw on, or silently turn into nothing. */
function keep(key: string, value: unknown): unknown {
  if (typeof value === "bigint") return rawJSON?.(String(value)) ?? String(value);
  if (value === Infinity) return OPEN_ENDED.includes(key) ? undefined : UNLIMITED;
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  if (typeof value === "function") return "a function";
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}

/** What to write in place of an app's value, or nothing to write it as usual. */
export type Convert = (given: unknown) => unknown;

type Observer = (holder: object, key: string, written: unknown, kept: unknown) => void;

/** An app's value as the core reads it. `observe` is shown each part, and may refuse it. */
export function toJson(value: unknown, convert?: Convert, observe?: Observer): string {
  function replace(this: object, key: string, written: unknown): unknown {
    const kept = convert?.((this as Record<string, unknown>)[key]) ?? keep(key, written);
    observe?.(this, key, written, kept);
    if (kept instanceof Promise) throw invalid(key, "is a promise; is an `await` missing?");
    return kept;
  }
  try {
    return JSON.stringify(value, replace) ?? "null";
  } catch (cause) {
    if (cause instanceof RestitchError) throw cause;
    throw invalid("options", `cannot be written as JSON: ${messageOf(cause)}`);
  }
}

/** Refuses what JSON cannot carry, since a server must get the app's value or nothing. */
export function checkPayload<T>(values: T): T {
  JSON.stringify(values, (key, value: unknown) => {
    if (typeof value === "function" || (typeof value === "number" && !Number.isFinite(value))) {
      throw invalid(key, "cannot be written as JSON");
    }
    return typeof value === "bigint" ? 0 : value;
  });
  return values;
}
