import { type CoreError, fromCore } from "../errors.ts";
import type { Observable, Status } from "../types.ts";

/** A status as the core writes it, with plain objects for errors. */
export interface CoreStatus {
  lastError?: CoreError;
  servers: { lastError?: CoreError }[];
}

export function withErrors<S>(status: CoreStatus): S {
  for (const part of [status, ...status.servers]) part.lastError &&= fromCore(part.lastError);
  return status as S;
}

/** The latest status. `get` and `subscribe` work unbound, as React and Svelte call them. */
export class StatusValue implements Observable<Status> {
  readonly #listeners = new Set<{ listener: (status: Status) => void }>();
  readonly #threw: (thrown: unknown) => void;
  #latest!: CoreStatus;
  /** Made on demand, since an error costs a stack trace. */
  #shown?: Status;

  constructor(threw: (thrown: unknown) => void) {
    this.#threw = threw;
  }

  readonly get = (): Status => (this.#shown ??= withErrors<Status>(this.#latest));

  readonly subscribe = (listener: (status: Status) => void): (() => void) => {
    const entry = { listener };
    listener(this.get());
    this.#listeners.add(entry);
    return () => void this.#listeners.delete(entry);
  };

  set(status: CoreStatus): void {
    this.#latest = status;
    this.#shown = undefined;
    for (const { listener } of [...this.#listeners]) {
      try {
        listener(this.get());
      } catch (thrown) {
        this.#threw(thrown);
      }
    }
  }
}
