import { RestitchError } from "./errors.ts";

export type StoreRecord = [key: string, value: Uint8Array];

/**
 * Where named subscriptions and the outbox live. Values are opaque.
 * Throw a `RestitchError` with a `store-` code to say what went wrong; anything else counts as
 * `store-failed`.
 */
export interface Store {
  /** Every record whose key starts with the prefix, in any order. */
  load(prefix: string): Promise<Iterable<StoreRecord>>;
  /** Writes all of it durably, or none of it. One client has one commit in flight. */
  commit(puts: StoreRecord[], deletes: string[]): Promise<void>;
  /**
   * Takes a name and returns its release. If another client holds it, either throw `store-locked`
   * or wait until it is free or the signal aborts. A holder that dies must lose it.
   *
   * A store that can take a name from a living holder calls `onLost`, and from then on writes none of that
   * holder's keys, which all start with the name.
   */
  lock(name: string, signal: AbortSignal, onLost?: () => void): Promise<() => void>;
}

/** @internal */
export function lockedError(name: string): RestitchError {
  const message = `another client or process is using ${name}; stop it or pick another name`;
  return new RestitchError("store-locked", message);
}

/** The default store. It outlives a client that it is passed to, but not the process. */
export function memoryStore(): Store {
  const records = new Map<string, Uint8Array>();
  const locks = new Set<string>();
  return {
    async load(prefix) {
      return [...records].filter(([key]) => key.startsWith(prefix));
    },
    async commit(puts, deletes) {
      for (const [key, value] of puts) records.set(key, value);
      for (const key of deletes) records.delete(key);
    },
    async lock(name) {
      if (locks.has(name)) throw lockedError(name);
      locks.add(name);
      return () => locks.delete(name);
    },
  };
}
