// One client's view of the store: the names that it holds, and its loads and commits under them.

import type { ClientBase } from "pg";
import type { Channel } from "../channel.ts";
import { cancelled, invalid, RestitchError } from "../errors.ts";
import type { Store, StoreRecord } from "../store.ts";
import type { Lock, LockOptions } from "../tabs/locks.ts";
import { nameOf } from "../tabs/site.ts";
import { type Change, commit, PATIENCE_MS } from "./commit.ts";
import { type Database, failure } from "./database.ts";
import { Lease } from "./lease.ts";
import type { Tables } from "./tables.ts";

/** An index's entry holds about 2,700 bytes, and a key is longer than its name. */
const MOST_NAME_BYTES = 2000;

/** Items that are acknowledged and not yet written. Their effects go in their name's next commit. */
export interface Unwritten {
  /** Takes the items at once, and commits their effects with the change. */
  commit(change: Change): Promise<void>;
}

export class Replica implements Store {
  readonly database: Database;
  readonly tables: Tables;
  readonly unwritten = new WeakMap<Lease, Unwritten>();
  /** One that is lost stays until its release, so that its keys are known. */
  readonly #leases = new Map<string, Lease>();
  readonly #releases = new Set<Promise<void>>();
  readonly #closed = new AbortController();

  constructor(database: Database, tables: Tables) {
    [this.database, this.tables] = [database, tables];
  }

  /** Aborts when its client has closed. */
  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  /** Makes a close wait until its names are free, so that the app may end the pool straight after it. */
  attach(channel: Channel): void {
    const { line } = channel;
    channel.line = {
      ...line,
      request: (name, args, signal) => {
        const answer = line.request(name, args, signal);
        const frees = name === "close" || name === "unsubscribe" || name === "forget";
        return frees ? answer.finally(() => Promise.all(this.#releases)) : answer;
      },
    };
    channel.status.subscribe(({ state }) => state === "closed" && this.#closed.abort());
  }

  /** The lease of the subscription with this name. */
  leaseOf(name: string): Lease | undefined {
    const isIt = ([, folder = ""]: string[]) =>
      !folder.startsWith("@") && decodeURIComponent(folder) === name.toWellFormed();
    return [...this.#leases.values()].find((lease) => isIt(lease.name.split("/")));
  }

  async claim(name: string, { signal, ifFree }: LockOptions): Promise<Lock | undefined> {
    if (Buffer.byteLength(name) > MOST_NAME_BYTES)
      throw invalid(
        "name",
        `is over ${MOST_NAME_BYTES} bytes as a key, which PostgreSQL cannot index`,
      );
    const lease = new Lease(this.database, this.tables, name);
    const release = (): void => {
      if (this.#leases.get(name) === lease) this.#leases.delete(name);
      const released = lease.release();
      this.#releases.add(released);
      void released.then(() => this.#releases.delete(released));
    };
    // A try that is under way may still win the name.
    signal.addEventListener("abort", release);
    const isTaken = await lease
      .take(signal, ifFree)
      .catch((error) => Promise.reject(failure(`cannot lock ${name}`, error)))
      .finally(() => signal.removeEventListener("abort", release));
    if (signal.aborted) throw cancelled(signal);
    if (!isTaken) return undefined;
    this.#leases.set(name, lease);
    return { lost: lease.lost, release };
  }

  async lock(name: string, signal: AbortSignal, onLost?: () => void): Promise<() => void> {
    const { lost, release } = (await this.claim(name, { signal }))!;
    lost.addEventListener("abort", () => onLost?.());
    return release;
  }

  async load(prefix: string): Promise<StoreRecord[]> {
    const what = `cannot load ${prefix}`;
    const lease = this.#leases.get(prefix);
    const load = (db: ClientBase) => this.tables.load(db, prefix);
    const signal = lease?.ended ?? AbortSignal.any([this.closed, AbortSignal.timeout(PATIENCE_MS)]);
    const timer = lease && setTimeout(() => lease.lose("its records did not load"), PATIENCE_MS);
    const records = await this.database
      .persist(what, load, PATIENCE_MS, signal)
      .catch((error) => Promise.reject(failure(what, error)))
      .finally(() => clearTimeout(timer));
    if (!records) throw failure(what, new Error("the database is out of reach"));
    return records;
  }

  #changes(puts: StoreRecord[], deletes: string[]): Change[] {
    const changes = new Map<Lease, Change>();
    const changeFor = (key: string): Change => {
      const lease =
        this.#leases.get(nameOf(key)) ??
        [...this.#leases.values()].find(({ name }) => key.startsWith(name));
      if (!lease) throw new RestitchError("store-locked", `${key} is under no name that is held`);
      if (lease.failure) throw lease.failure;
      if (!changes.has(lease)) changes.set(lease, { lease, puts: [], deletes: [] });
      return changes.get(lease)!;
    };
    for (const put of puts) changeFor(put[0]).puts.push(put);
    for (const key of deletes) changeFor(key).deletes.push(key);
    return [...changes.values()];
  }

  /** The names that `isTied` picks are written together or lost together. */
  async commit(
    puts: StoreRecord[],
    deletes: string[],
    isTied?: (name: string) => boolean,
  ): Promise<void> {
    const changes = this.#changes(puts, deletes);
    const unfinished = new Set(changes);
    const finish = async (group: Change[], work: Promise<void>): Promise<void> => {
      try {
        await work;
      } catch (cause) {
        const error = failure("cannot commit", cause);
        // The core tries again, by when more items may be unwritten than its records cover.
        for (const { lease } of group) lease.failure = error;
        throw error;
      } finally {
        for (const change of group) unfinished.delete(change);
      }
    };

    // A name with effects has a transaction to itself, so that its handler can fail no other.
    const plain: Change[] = [];
    const transactions: Promise<void>[] = [];
    for (const change of changes) {
      change.isTied = isTied?.(change.lease.name);
      const unwritten = this.unwritten.get(change.lease);
      if (unwritten) transactions.push(finish([change], unwritten.commit(change)));
      else plain.push(change);
    }
    transactions.push(finish(plain, commit(this.database, this.tables, plain)));

    const giveUp = () => unfinished.forEach(({ lease }) => lease.lose("a commit took over 25 s"));
    const timer = setTimeout(giveUp, PATIENCE_MS);
    const outcomes = await Promise.allSettled(transactions);
    clearTimeout(timer);
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }
}
