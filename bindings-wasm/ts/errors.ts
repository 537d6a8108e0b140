/** docs/errors.md says what each code means. Later releases may add codes. */
export type ErrorCode =
  | "invalid-argument"
  | "invalid-state"
  | "closed"
  | "cancelled"
  | "timeout"
  | "not-connected"
  | "outcome-unknown"
  | "connection-lost"
  | "retries-exhausted"
  | "credentials-failed"
  | "refused"
  | "server-error"
  | "auth-required"
  | "auth-failed"
  | "bad-frame"
  | "frame-too-large"
  | "bad-event"
  | "dedupe-limit"
  | "repair-failed"
  | "handler-failed"
  | "handler-stalled"
  | "limit-exceeded"
  | "store-failed"
  | "store-corrupt"
  | "store-version"
  | "store-locked"
  | "host-failed"
  | "load-failed"
  | "wasm-blocked";

export interface ErrorDetails {
  field?: string;
  server?: string;
  cause?: unknown;
}

/** Every error that restitch throws or reports. */
export class RestitchError extends Error {
  override readonly name = "RestitchError";
  readonly code: ErrorCode;
  /** The path of the wrong argument, such as `filters[0].kinds`. */
  readonly field?: string;
  /** The server concerned. */
  readonly server?: string;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.field = details.field;
    this.server = details.server;
  }

  /** A plain `Error` would lose its message in a JSON log. */
  toJSON(): object {
    const { code, message, field, server } = this;
    return { code, message, field, server };
  }
}

/** An error as the core writes it. */
export interface CoreError extends ErrorDetails {
  code: ErrorCode;
  message: string;
}

/** @internal */
export function fromCore(error: CoreError, cause?: unknown): RestitchError {
  return new RestitchError(error.code, error.message, { ...error, cause });
}

/** @internal The core throws its errors as plain objects. Anything else is the runtime's. */
export function fromThrown(thrown: unknown, cause?: unknown): unknown {
  return thrown?.constructor === Object ? fromCore(thrown as CoreError, cause) : thrown;
}

/** @internal */
export function messageOf(thrown: unknown): string {
  try {
    const { message, cause } = Object(thrown) as { message?: unknown; cause?: unknown };
    const own = typeof message === "string" ? message : String(thrown);
    return cause instanceof Error && !own.includes(cause.message)
      ? `${own}: ${cause.message}`
      : own;
  } catch {
    return "a value that cannot be shown";
  }
}

/** @internal */
export function invalid(field: string, problem: string): RestitchError {
  return new RestitchError("invalid-argument", `${field} ${problem}`, { field });
}

/** @internal */
export function cancelled(signal: AbortSignal): RestitchError {
  return new RestitchError("cancelled", "the call was cancelled", { cause: signal.reason });
}

/** @internal Callbacks never reach the core, so it cannot check them. */
export function checkFunctions(values: Record<string, unknown>): void {
  for (const [field, value] of Object.entries(values)) {
    if (value != null && typeof value !== "function") throw invalid(field, "must be a function");
  }
}
