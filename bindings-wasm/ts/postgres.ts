// A store on the app's own `pg` pool, in which replicas take turns with a name.

import type { Pool } from "pg";
import { invalid } from "./errors.ts";
import { runBatches } from "./postgres/batches.ts";
import { Database, failure } from "./postgres/database.ts";
import { Outboxes } from "./postgres/outboxes.ts";
import { Replica } from "./postgres/replica.ts";
import { Tables } from "./postgres/tables.ts";
import type { BatchHandler, Transaction } from "./postgres/types.ts";
import { SITE, type SiteConnect } from "./site.ts";
import type { Store } from "./store.ts";
import type { Subscription } from "./subscription.ts";
import type { ItemBase } from "./types.ts";

export type { BatchHandler, Transaction };

export interface PostgresOptions {
  /** The table of records. The locks are in a table of the same name with `_locks` added. */
  table?: string;
  /** The schema of both tables, which must exist. The default is the connection's. */
  schema?: string;
  /** How long a silent holder keeps a name. */
  leaseMs?: number;
}

export interface PostgresStore extends Store {
  /**
   * Consumes a named subscription in batches. What the handler writes through `db` is committed
   * together with the position, so it takes effect exactly once. Resolves once the subscription is
   * closed and committed.
   */
  run<I extends ItemBase, F>(
    subscription: Subscription<I, F>,
    handler: BatchHandler<I>,
  ): Promise<void>;
}

const OPEN_MS = 30_000;
const OPTIONS = ["table", "schema", "leaseMs"];

function checkOptions(pool: Pool, options: PostgresOptions): void {
  // A single client has `connect` too, and would mix transactions.
  if (typeof pool?.connect !== "function" || typeof pool.totalCount !== "number")
    throw invalid("pool", "must be a Pool of the pg package");
  if (typeof options !== "object" || !options) throw invalid("options", "must be an object");
  const unknown = Object.keys(options).find((key) => !OPTIONS.includes(key));
  if (unknown) throw invalid(unknown, `is not an option; there are ${OPTIONS.join(", ")}`);
  const { leaseMs } = options;
  if (leaseMs != null && !(Number.isInteger(leaseMs) && leaseMs >= 1000 && leaseMs <= 600_000))
    throw invalid("leaseMs", "must be a whole number from 1000 to 600000");
}

/** The pool has dropped that client already, and a query that needs the database reports its own error. */
function ignoreIdleError(): void {}

/**
 * Opens a store, and creates its two tables if they are missing. Of the replicas that subscribe under
 * one name, one receives items and the others wait to take over. Close every client before the pool.
 */
export async function postgresStore(
  pool: Pool,
  options: PostgresOptions = {},
): Promise<PostgresStore> {
  checkOptions(pool, options);
  const table = options.table ?? "restitch_records";
  const tables = new Tables(options.schema, table, options.leaseMs ?? 10_000);
  // Without a listener, a database restart would end the process.
  pool.off("error", ignoreIdleError).on("error", ignoreIdleError);

  const database = new Database(pool, (error) => console.error(error));
  await database
    .attempt((db) => tables.prepare(db), OPEN_MS)
    .catch((cause) => Promise.reject(failure(`cannot open the table ${table}`, cause)));

  // Each client is a replica of its own, so that it hears its own problems and has its own outbox.
  const replicas = new WeakMap<object, Replica>();
  const connect: SiteConnect = async (make, setup, options) => {
    if (options.tabs) throw invalid("tabs", "needs a store from indexedDbStore()");
    const replica = new Replica(new Database(pool, (error) => channel.host.tell(error)), tables);
    const outboxes = new Outboxes(replica, setup.protocol);
    const channel = make(setup, { ...options, store: outboxes.store });
    replicas.set(channel, replica);
    replica.attach(channel);
    if (setup.protocol !== "jetstream") void outboxes.inheritFor(channel);
    return channel;
  };

  const direct = new Replica(database, tables);
  const store: PostgresStore = {
    load: (prefix) => direct.load(prefix),
    commit: (puts, deletes) => direct.commit(puts, deletes),
    lock: (name, signal, onLost) => direct.lock(name, signal, onLost),
    async run(subscription, handler, options?: unknown) {
      if (options !== undefined)
        throw invalid("options", "store.run takes none, since batches are written in order");
      const replica = replicas.get(subscription?.internals?.channel);
      if (!replica) throw invalid("subscription", "must be from a client that has this store");
      return runBatches(replica, subscription, handler);
    },
  };
  // Not enumerable, so that a copy with some methods replaced is used through those methods.
  return Object.defineProperty(store, SITE, { value: connect });
}
