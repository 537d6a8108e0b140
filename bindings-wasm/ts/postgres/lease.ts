// One turn at a name: wait for it, renew it, and lose or release it.
//
// Only the database's clock ends a lease for others. The timer here can only make a holder stop.

import { randomBytes } from "node:crypto";
import type { ClientBase } from "pg";
import { RestitchError } from "../errors.ts";
import { type Database, failure, pause, sqlState } from "./database.ts";
import type { Hold, Tables } from "./tables.ts";

const RENEWALS_PER_LEASE = 5;
const LONGEST_POLL_MS = 500;
/** A lease that could not be released runs out by itself, so a close does not wait long for it. */
const RELEASE_MS = 2000;
const NOT_PERMITTED = "42501";

export const TAKEN_OVER = "another replica has taken over";

export class Lease implements Hold {
  readonly name: string;
  readonly holder = String(randomBytes(8).readBigUInt64BE() >> 1n);
  commits = 0;
  /** Why no commit under it can succeed. */
  failure?: RestitchError;
  /** Why it was lost. */
  loss?: RestitchError;
  readonly #database: Database;
  readonly #tables: Tables;
  readonly #ended = new AbortController();
  readonly #lost = new AbortController();
  #silence?: ReturnType<typeof setTimeout>;
  #released?: Promise<void>;

  constructor(database: Database, tables: Tables, name: string) {
    [this.#database, this.#tables, this.name] = [database, tables, name];
  }

  /** Aborts when it is lost or released. */
  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Resolves with whether it has the name. Without `ifFree`, it waits until it does or the signal aborts. */
  async take(signal: AbortSignal, ifFree = false): Promise<boolean> {
    const what = `cannot lock ${this.name}`;
    const { leaseMs } = this.#tables;
    const take = (db: ClientBase) =>
      this.#tables.take(db, this, (holder) => this.#oust(db, holder));
    while (!(await this.#database.persist(what, take, leaseMs, signal))) {
      if (ifFree || signal.aborted) return false;
      await pause(Math.min(leaseMs / 10, LONGEST_POLL_MS), signal);
    }
    this.#keep().catch((error) => this.lose(failure("cannot renew it", error).message));
    return true;
  }

  async #oust(db: ClientBase, holder: string): Promise<void> {
    try {
      await this.#tables.endTransactionOf(db, holder);
    } catch (error) {
      // The holder has another role. Its transaction still ends once it has been idle for a lease.
      if (sqlState(error) !== NOT_PERMITTED) throw error;
    }
  }

  async #keep(): Promise<void> {
    const what = `cannot renew ${this.name}`;
    const { leaseMs } = this.#tables;
    const renew = (db: ClientBase) => this.#tables.renew(db, this);
    const lapse = () => {
      const problem = this.#database.lastProblem;
      this.lose(`it was not renewed for ${leaseMs} ms${problem ? `: ${problem}` : ""}`);
    };
    do {
      if (this.ended.aborted) return;
      clearTimeout(this.#silence);
      this.#silence = setTimeout(lapse, leaseMs);
      await pause(leaseMs / RENEWALS_PER_LEASE, this.ended);
    } while (await this.#database.persist(what, renew, leaseMs / 2, this.ended));
    this.lose(TAKEN_OVER);
  }

  /** Makes its holder start again from what is stored. A reason is reported. */
  lose(reason?: string): void {
    if (this.ended.aborted) return;
    void this.release();
    // The core will repeat a failed commit, and must not do that under a later lease.
    if (this.failure) return;
    if (reason) {
      this.loss = new RestitchError("store-locked", `lost ${this.name}: ${reason}`);
      this.#database.report(this.loss);
    }
    this.#lost.abort();
  }

  release(): Promise<void> {
    clearTimeout(this.#silence);
    this.#ended.abort();
    return (this.#released ??= this.#database
      .attempt((db) => this.#tables.release(db, this), RELEASE_MS)
      .catch(() => {}));
  }
}
