// Finds the values that JSON would change on their way to the core, which could not tell.

import { invalid, RestitchError } from "./errors.ts";
import { type Convert, toJson } from "./json.ts";

/** `given` is the app's value, and `written` what its `toJSON` made of it. */
type Visitor = (given: unknown, written: unknown, field: () => string) => void;

/** By tag, since a test runner's or a frame's dates are of another class. */
const isDate = (value: unknown): boolean =>
  Object.prototype.toString.call(value) === "[object Date]";

/** Writes the JSON, and shows `visit` each value with its path as the core would name it. */
function write(args: unknown, visit: Visitor, convert?: Convert): string {
  const paths = new Map<unknown, string>();
  return toJson(args, convert, (holder, key, written, kept) => {
    const path = (): string => {
      const outer = paths.get(holder) ?? "";
      return Array.isArray(holder) ? `${outer}[${key}]` : outer ? `${outer}.${key}` : key;
    };
    const field = () => path().replace(/^options\./, "");
    visit((holder as Record<string, unknown>)[key], written, field);
    if (typeof kept === "object" && kept) paths.set(kept, path());
  });
}

const refuseLost: Visitor = (given, written, field) => {
  // The date libraries also write an invalid date as null.
  if (given !== null && written === null) throw invalid(field(), "is an invalid date");
  if (Number.isNaN(written) || written === -Infinity) throw invalid(field(), `is ${written}`);
  if (typeof written === "symbol") throw invalid(field(), "is a symbol");
  if (written instanceof Promise) throw invalid(field(), "is a promise; is an `await` missing?");
};

/** Filters and options as the core reads them. */
export function argumentsJson(args: unknown, convert?: Convert): string {
  return write(args, refuseLost, convert);
}

/** The core sees a date as text, so its complaint about one would not name the cause. */
export function explainDate(error: unknown, args: unknown): unknown {
  if (!(error instanceof RestitchError) || error.code !== "invalid-argument") return error;
  let explained = error;
  write(args, (given, _written, field) => {
    if (!isDate(given) || field() !== error.field) return;
    const message = `${error.message}; it is a Date, so convert it to this field's unit`;
    explained = new RestitchError(error.code, message, { field: error.field });
  });
  return explained;
}
