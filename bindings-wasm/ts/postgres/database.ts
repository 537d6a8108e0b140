// Borrows the pool's connections, gives up on one that hangs, and tries again through an outage.

import { setTimeout as sleep } from "node:timers/promises";
import type { ClientBase, Pool, PoolClient } from "pg";
import { messageOf, RestitchError } from "../errors.ts";

type Work<T> = (db: ClientBase) => Promise<T>;

/** A deadlock, a lack of resources, a shutdown, a busy lock, or a primary that has become a standby. */
const PASSING = /^(40|53|57|58|55P03|25006)/;
/** A refused login, a missing database or a missing privilege. */
const REFUSED = /^(28|3D|42)/;
const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 1000;

/** A failure that another try may not meet. */
class Passing extends Error {
  constructor(cause: unknown) {
    // Node gives no message of its own when each of a host's addresses has failed.
    const parts = cause instanceof AggregateError ? cause.errors : [cause];
    super(parts.map(messageOf).join("; "), { cause });
  }
}

/** The server's code for an error, which an ORM may have wrapped. Empty if it is not the server's. */
export function sqlState(error: unknown, depth = 4): string {
  const { severity, code, cause } = Object(error) as Record<string, unknown>;
  if (severity && typeof code === "string") return code;
  return cause && depth > 0 ? sqlState(cause, depth - 1) : "";
}

export function failure(what: string, error: unknown): RestitchError {
  if (error instanceof RestitchError) return error;
  const cause = error instanceof Passing ? error.cause : error;
  const code = /^XX00[12]/.test(sqlState(cause)) ? "store-corrupt" : "store-failed";
  return new RestitchError(code, `PostgreSQL: ${what}: ${messageOf(error)}`, { cause });
}

/** Resolves early if the signal aborts. */
export const pause = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => {});

/** The query that is running rejects with the same error. */
function ignoreClientError(): void {}

export class Database {
  readonly report: (error: RestitchError) => void;
  readonly #pool: Pool;
  #lastProblem?: string;

  constructor(pool: Pool, report: (error: RestitchError) => void) {
    this.#pool = pool;
    this.report = report;
  }

  /** Why the latest try failed, unless one has succeeded since. */
  get lastProblem(): string | undefined {
    return this.#lastProblem;
  }

  async #connect(): Promise<PoolClient> {
    try {
      return await this.#pool.connect();
    } catch (error) {
      throw this.#pool.ending || REFUSED.test(sqlState(error)) ? error : new Passing(error);
    }
  }

  /** Runs the work on one connection. If the work throws, its transaction is rolled back. */
  async attempt<T>(work: Work<T>, timeoutMs: number, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    let client: PoolClient | undefined;
    let stop!: () => void;
    const stopped = new Promise<never>((_, reject) => {
      stop = () => {
        const lack =
          !client && this.#pool.waitingCount > 0 ? "no free connection in the pool" : "no answer";
        reject(new Passing(new Error(`${lack} within ${timeoutMs} ms`)));
      };
    });
    const timer = setTimeout(stop, timeoutMs);
    signal?.addEventListener("abort", stop);
    const connecting = this.#connect();
    let isSound = false;
    try {
      client = await Promise.race([connecting, stopped]);
      client.on("error", ignoreClientError);
      try {
        const result = await Promise.race([work(client), stopped]);
        isSound = true;
        return result;
      } catch (error) {
        if (error instanceof Passing) throw error;
        // Only a second query tells a lost connection from an error of the app's own.
        const rolledBack = Promise.race([client.query("ROLLBACK"), stopped]);
        isSound = await rolledBack.then(Boolean, () => false);
        throw !isSound || PASSING.test(sqlState(error)) ? new Passing(error) : error;
      }
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", stop);
      if (!client) connecting.then((late) => late.release(), ignoreClientError);
      // One that may be in a transaction is closed, and never lent again.
      client?.release(!isSound);
      client?.off("error", ignoreClientError);
    }
  }

  /** Repeats the work until it succeeds or fails for good. Resolves with nothing if the signal aborts. */
  async persist<T>(
    what: string,
    work: Work<T>,
    timeoutMs: number,
    signal: AbortSignal,
  ): Promise<T | undefined> {
    for (let waitMs = FIRST_RETRY_MS; ; waitMs = Math.min(waitMs * 2, LONGEST_RETRY_MS)) {
      try {
        const result = await this.attempt(work, timeoutMs, signal);
        this.#lastProblem = undefined;
        return result;
      } catch (error) {
        if (signal.aborted) return undefined;
        if (!(error instanceof Passing)) throw error;
        if (error.message !== this.#lastProblem) this.report(failure(what, error));
        this.#lastProblem = error.message;
      }
      await pause(waitMs, signal);
    }
  }
}
