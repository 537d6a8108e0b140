// Keeps a tab that has lost a name from writing under it, even before that tab knows.
//
// Each claim of a name adds a key with the next number. A commit adds the key after its own and deletes it
// again, which fails the transaction if a later claim has that key. This needs no callback, so a tab that
// freezes in a commit blocks no other.

import { RestitchError } from "../errors.ts";
import type { StoreRecord } from "../store.ts";
import { type Lock, type LockOptions, takeLock } from "../tabs/locks.ts";
import { nameOf } from "../tabs/site.ts";
import type { Database } from "./database.ts";

/** A tab would have to stay frozen through this many claims for its number to be forgotten. */
const KEPT_CLAIMS = 1000;

interface Claim {
  name: string;
  number: number;
  lost: AbortController;
}

/** Arrays sort after every string, so no load meets these keys. */
const keyOf = (name: string, number: number): IDBValidKey => [name, number];
const upTo = (name: string, number: number) =>
  IDBKeyRange.bound(keyOf(name, -Infinity), keyOf(name, number));
const isFenced = (error: unknown): boolean => (error as Error | null)?.name === "ConstraintError";

export class Claims {
  readonly #database: Database;
  /** One that is lost stays, since a commit of its holder may be repeated. */
  readonly #claims = new Map<string, Claim>();

  constructor(database: Database) {
    this.#database = database;
  }

  async #latest(name: string): Promise<number> {
    const { result } = await this.#database.transact("readonly", (records) =>
      records.openKeyCursor(upTo(name, Infinity), "prev"),
    );
    return (result?.key as [string, number] | undefined)?.[1] ?? 0;
  }

  /** Nothing if another claim has just taken the number. */
  async #addNext(name: string): Promise<number | undefined> {
    const number = (await this.#latest(name)) + 1;
    const add = (records: IDBObjectStore): number => {
      records.add(0, keyOf(name, number));
      records.delete(upTo(name, number - KEPT_CLAIMS));
      return number;
    };
    return this.#database
      .transact("readwrite", add)
      .catch((error) => (isFenced(error) ? undefined : Promise.reject(error)));
  }

  async take(name: string, lockName: string, options: LockOptions): Promise<Lock | undefined> {
    for (let lock; (lock = await takeLock(lockName, options)); lock.release()) {
      const { release } = lock;
      const number = await this.#addNext(name).catch((error) => {
        release();
        throw error;
      });
      if (options.signal.aborted) release();
      options.signal.throwIfAborted();
      if (!number || lock.lost.aborted) continue;
      const claim = { name, number, lost: new AbortController() };
      this.#claims.set(name, claim);
      lock.lost.addEventListener("abort", () => claim.lost.abort());
      claim.lost.signal.addEventListener("abort", release);
      const letGo = (): void => {
        if (this.#claims.get(name) === claim && !claim.lost.signal.aborted)
          this.#claims.delete(name);
        release();
      };
      return { lost: claim.lost.signal, release: letGo };
    }
    return undefined;
  }

  /** Leaves out the keys of names that are lost. It fails if that leaves none, or with `isWhole` if there are any. */
  async commit(puts: StoreRecord[], deletes: string[], isWhole = false): Promise<void> {
    const names = new Set([...puts.map(([key]) => nameOf(key)), ...deletes.map(nameOf)]);
    const claims = [...names].flatMap((name) => this.#claims.get(name) ?? []);
    for (;;) {
      const lost = new Set(
        claims.filter(({ lost }) => lost.signal.aborted).map(({ name }) => name),
      );
      if (lost.size > 0 && (isWhole || lost.size === names.size))
        throw new RestitchError("store-locked", "another tab has taken over");
      const held = claims.filter(({ name }) => !lost.has(name));
      try {
        return await this.#database.transact("readwrite", (records) => {
          for (const { name, number } of held) {
            records.add(0, keyOf(name, number + 1));
            records.delete(keyOf(name, number + 1));
          }
          for (const [key, value] of puts) if (!lost.has(nameOf(key))) records.put(value, key);
          for (const key of deletes) if (!lost.has(nameOf(key))) records.delete(key);
        });
      } catch (error) {
        if (!isFenced(error)) throw error;
        for (const claim of held)
          if ((await this.#latest(claim.name)) > claim.number) claim.lost.abort();
        if (!held.some(({ lost }) => lost.signal.aborted)) throw error;
      }
    }
  }
}
