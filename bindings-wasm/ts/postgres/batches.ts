// Writes the app's rows in the transaction that stores the position.
//
// An item is acknowledged as it joins a batch, and the core hands a commit to the store in the same turn
// in which it makes it. So the batch that waits then holds exactly the items that the commit moves past.
// Nothing is lost by the early acknowledgement, since it reaches the database only with the item's rows.

import type { ClientBase } from "pg";
import { invalid, messageOf, RestitchError } from "../errors.ts";
import type { Subscription } from "../subscription.ts";
import type { ItemBase } from "../types.ts";
import { type Change, commit } from "./commit.ts";
import { sqlState } from "./database.ts";
import type { Lease } from "./lease.ts";
import type { Replica, Unwritten } from "./replica.ts";
import type { BatchHandler, Transaction } from "./types.ts";

const FIRST_ITEMS = 64;
const MOST_ITEMS = 8192;
const MOST_CHARACTERS = 16 << 20;
/** Batches are sized to take about this long, so that a slow handler still commits often. */
const AIM_MS = 1000;
/** What the app's work can leave for `COMMIT` to find: a deferred constraint or trigger. */
const DEFERRED = /^(22|23|P0)/;
/** What each query gets after one has failed in the same transaction. */
const ABORTED = "25P02";
/** An ORM's own transaction would commit the rows without the position. */
const COMMITS = /^\s*(begin|start\s+transaction|commit|end)\b/i;
const ENDS = "it must not begin or end a transaction; use a savepoint";

class Batches<I extends ItemBase, F> {
  failure?: RestitchError;
  readonly #replica: Replica;
  readonly #subscription: Subscription<I, F>;
  readonly #handler: BatchHandler<I>;
  #mostItems = FIRST_ITEMS;
  #lease?: Lease;
  #items: I[] = [];
  #characters = 0;
  #onRoom?: () => void;

  constructor(replica: Replica, subscription: Subscription<I, F>, handler: BatchHandler<I>) {
    [this.#replica, this.#subscription, this.#handler] = [replica, subscription, handler];
  }

  /** The core knows only that a name was lost, and its lease knows why. */
  explain(error: unknown): unknown {
    const isLoss = error instanceof RestitchError && error.code === "store-locked";
    return this.failure ?? (isLoss ? this.#lease?.loss : undefined) ?? error;
  }

  add(item: I, signal: AbortSignal): Promise<void> | void {
    // The core would not take the acknowledgement.
    if (signal.aborted) return;
    if (!this.#lease || this.#lease.ended.aborted) this.#beginTurn();
    if (this.#items.length >= this.#mostItems || this.#characters >= MOST_CHARACTERS)
      return this.#room(signal).then(() => this.add(item, signal));
    this.#items.push(item);
    this.#characters += (item as { raw?: string }).raw?.length ?? 0;
    item.ack();
    // An item may leave the position as it is, and then only another change brings a commit.
    if (this.#items.length === 1) this.#subscription.keep({ batch: null });
  }

  /** The items of a lease that was lost come again. */
  #beginTurn(): void {
    const lease = this.#replica.leaseOf(this.#subscription.internals.name!)!;
    if (lease === this.#lease) return;
    this.#lease = lease;
    this.#take();
    const unwritten: Unwritten = {
      commit: (change) => this.#commit(change, lease === this.#lease ? this.#take() : []),
    };
    this.#replica.unwritten.set(lease, unwritten);
  }

  #room(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (this.#onRoom = () => {
        signal.removeEventListener("abort", wake);
        resolve();
      });
      signal.addEventListener("abort", wake);
    });
  }

  #take(): I[] {
    this.#onRoom?.();
    this.#characters = 0;
    return this.#items.splice(0);
  }

  async #commit(change: Change, items: I[]): Promise<void> {
    const { database, tables } = this.#replica;
    if (items.length === 0) return commit(database, tables, [change]);
    const effects = (db: ClientBase, id: string) => this.#write(items, db, id);
    const started = performance.now();
    try {
      await commit(database, tables, [{ ...change, effects }]);
    } catch (error) {
      if (error instanceof RestitchError) this.#fail(change.lease, error);
      else if (DEFERRED.test(sqlState(error))) this.#fail(change.lease, handlerFailed(error));
      else throw error;
    }
    this.#resize(items.length, performance.now() - started);
  }

  #resize(count: number, tookMs: number): void {
    const fitting = Math.ceil((count * AIM_MS) / tookMs);
    if (tookMs > AIM_MS || fitting > this.#mostItems)
      this.#mostItems = Math.min(fitting, this.#mostItems * 4, MOST_ITEMS);
  }

  async #write(items: I[], db: ClientBase, transactionId: string): Promise<void> {
    // As one of the subscription's handlers, it may await a close.
    const calls = this.#subscription.internals.handlers!;
    const call = calls.begin();
    let breaker: unknown;
    const query = (...args: unknown[]): unknown => {
      // By now the connection may be in another's transaction, or in none.
      if (!call.running) throw new RestitchError("invalid-state", "the handler has returned");
      const [text] = args as [string | { text?: string } | undefined];
      if (COMMITS.test(String(typeof text === "object" ? text?.text : text))) throw new Error(ENDS);
      const result: unknown = Reflect.apply(db.query, db, args);
      if (!(result instanceof Promise)) return result;
      return result.catch((error) => {
        if (sqlState(error) !== ABORTED) breaker = error;
        throw error;
      });
    };
    try {
      await new Promise((done, failed) => {
        const result = calls.within(call, () =>
          this.#handler([...items], { query } as Transaction),
        );
        void calls.wait(result, done, failed);
      }).finally(() => calls.end(call));
      // This also fails if the handler has caught an error that broke the transaction.
      if ((await this.#replica.tables.transactionId(db)) !== transactionId) throw new Error(ENDS);
    } catch (thrown) {
      if (!breaker || sqlState(thrown) !== ABORTED) throw handlerFailed(thrown);
      const message = `it caught an error without a savepoint: ${messageOf(breaker)}`;
      throw handlerFailed(new Error(message, { cause: breaker }));
    }
  }

  /** Closes first, or the subscription would wait for its name again. */
  #fail(lease: Lease, error: RestitchError): void {
    this.failure = error;
    this.#subscription.close({ drainMs: 0 }).catch(() => {});
    lease.lose();
  }
}

function handlerFailed(cause: unknown): RestitchError {
  return new RestitchError("handler-failed", `the handler failed: ${messageOf(cause)}`, { cause });
}

export async function runBatches<I extends ItemBase, F>(
  replica: Replica,
  subscription: Subscription<I, F>,
  handler: BatchHandler<I>,
): Promise<void> {
  if (typeof handler !== "function") throw invalid("handler", "must be a function");
  if (subscription.internals.name == null) throw invalid("subscription", "must have a name");
  const batches = new Batches(replica, subscription, handler);
  await subscription
    .run((item, { signal }) => batches.add(item, signal), { onError: () => "stop" })
    .catch((error) => Promise.reject(batches.explain(error)));
  if (batches.failure) throw batches.failure;
}
