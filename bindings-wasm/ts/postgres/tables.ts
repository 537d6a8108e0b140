// Every statement of the store. None leaves anything in a session, so a pooler may share connections.

import type { ClientBase } from "pg";
import { invalid } from "../errors.ts";
import type { StoreRecord } from "../store.ts";

/** PostgreSQL cuts a longer name short without an error. */
const NAME_BYTES = 63;
const LOCKS = "_locks";
/** "restitch" in ASCII. */
const CREATION_LOCK = "8243121641505776488";

/** One holder's hold on a name. */
export interface Hold {
  readonly name: string;
  /** A random 63-bit number. Its transactions take an advisory lock on it, by which others find them. */
  readonly holder: string;
  /** How many transactions it has committed. */
  readonly commits: number;
}

function identifier(field: string, name: string, mostBytes = NAME_BYTES): string {
  if (typeof name !== "string" || !/^[^\0]+$/.test(name) || Buffer.byteLength(name) > mostBytes)
    throw invalid(field, `must be a name of 1 to ${mostBytes} bytes`);
  return `"${name.replaceAll('"', '""')}"`;
}

/** Results are read as text, since the app may have its own parsers for other types. */
async function texts(db: ClientBase, text: string, values: unknown[]): Promise<string[][]> {
  return (await db.query<string[]>({ text, values, rowMode: "array" })).rows;
}

export class Tables {
  readonly leaseMs: number;
  #records: string;
  #locks: string;
  readonly #expiry: string;

  constructor(schema: string | undefined, table: string, leaseMs: number) {
    const within = schema == null ? "" : `${identifier("schema", schema)}.`;
    this.#records = within + identifier("table", table, NAME_BYTES - LOCKS.length);
    this.#locks = within + identifier("table", table + LOCKS);
    this.#expiry = `clock_timestamp() + interval '${leaseMs} milliseconds'`;
    this.leaseMs = leaseMs;
  }

  /** Renewals change a row that the transaction changes too, which a stricter isolation would refuse. */
  async #begin(db: ClientBase): Promise<void> {
    await db.query(`
      BEGIN ISOLATION LEVEL READ COMMITTED;
      SET LOCAL idle_in_transaction_session_timeout = ${this.leaseMs};
      SELECT set_config('synchronous_commit', 'on', true)
        WHERE current_setting('synchronous_commit') = 'off'`);
  }

  /** Creates the tables if they are missing, and then names them in full, since a handler may set `search_path`. */
  async prepare(db: ClientBase): Promise<void> {
    await this.#create(db);
    const inFull = `
      SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = $1::regclass`;
    this.#records = (await texts(db, inFull, [this.#records]))[0]![0]!;
    this.#locks = (await texts(db, inFull, [this.#locks]))[0]![0]!;
  }

  async #create(db: ClientBase): Promise<void> {
    // Even `IF NOT EXISTS` needs the right to create, which the app's role may lack.
    const exist = "SELECT 'yes' WHERE to_regclass($1) IS NOT NULL AND to_regclass($2) IS NOT NULL";
    if ((await texts(db, exist, [this.#records, this.#locks])).length > 0) return;
    await this.#begin(db);
    await db.query(`
      SELECT pg_advisory_xact_lock(${CREATION_LOCK});
      CREATE TABLE IF NOT EXISTS ${this.#records} (
        key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL);
      CREATE TABLE IF NOT EXISTS ${this.#locks} (
        name text COLLATE "C" PRIMARY KEY, holder bigint NOT NULL, commits bigint NOT NULL,
        expires_at timestamptz NOT NULL);
      COMMIT`);
  }

  async load(db: ClientBase, prefix: string): Promise<StoreRecord[]> {
    const select = `SELECT key, encode(value, 'hex') FROM ${this.#records} WHERE starts_with(key, $1)`;
    const rows = await texts(db, select, [prefix]);
    return rows.map(([key, hex]) => [key!, Buffer.from(hex!, "hex")]);
  }

  /** The outboxes that nobody holds, and that have writes or unread results. */
  async abandonedOutboxes(db: ClientBase, protocol: string): Promise<string[]> {
    const select = `
      SELECT folder FROM (
        SELECT $1 || '/' || split_part(key, '/', 2) || '/' AS folder, split_part(key, '/', 3) AS part
        FROM ${this.#records} WHERE key >= $1 || '/@' AND key < $1 || '/A') AS records
      WHERE folder NOT IN (SELECT name FROM ${this.#locks} WHERE expires_at > clock_timestamp())
      GROUP BY folder
      HAVING bool_or(part = 'outbox')
        OR count(*) FILTER (WHERE part = 'received') > count(*) FILTER (WHERE part = 'settled')`;
    return (await texts(db, select, [protocol])).flat();
  }

  /** Takes the name if it is free or its lease has run out. Returns whether the holder has it. */
  async take(db: ClientBase, hold: Hold, onTakingOver: (holder: string) => Promise<void>) {
    // A plain read, since a write would wait for the holder's transaction.
    const look = `
      SELECT holder::text, (expires_at <= clock_timestamp())::text FROM ${this.#locks} WHERE name = $1`;
    const [[holder, hasExpired] = []] = await texts(db, look, [hold.name]);
    // The answer to an earlier try was lost.
    if (holder === hold.holder) return this.renew(db, hold);
    if (hasExpired === "false") return false;
    if (holder) await onTakingOver(holder);
    const take = `
      INSERT INTO ${this.#locks} AS held VALUES ($1, $2, 0, ${this.#expiry})
      ON CONFLICT (name) DO UPDATE SET holder = $2, commits = 0, expires_at = ${this.#expiry}
      WHERE held.expires_at <= clock_timestamp()`;
    return (await db.query(take, [hold.name, hold.holder])).rowCount === 1;
  }

  /** Ends a holder's open transaction, with the locks that it has on the app's rows. */
  async endTransactionOf(db: ClientBase, holder: string): Promise<void> {
    const end = `
      SELECT pg_terminate_backend(pid) FROM pg_locks
      WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1`;
    await db.query(end, [holder]);
  }

  async renew(db: ClientBase, { name, holder }: Hold): Promise<boolean> {
    const renew = `UPDATE ${this.#locks} SET expires_at = ${this.#expiry} WHERE name = $1 AND holder = $2`;
    return (await db.query(renew, [name, holder])).rowCount === 1;
  }

  async release(db: ClientBase, { name, holder }: Hold): Promise<void> {
    await db.query(`DELETE FROM ${this.#locks} WHERE name = $1 AND holder = $2`, [name, holder]);
  }

  /**
   * Begins a transaction once the holders' earlier ones are over. Returns its id, and the count of
   * commits of each holder that still has its name.
   */
  async open(db: ClientBase, holds: Hold[]): Promise<[id: string, commits: Map<string, number>]> {
    await this.#begin(db);
    const wait =
      "SELECT txid_current()::text, pg_advisory_xact_lock(h) FROM unnest($1::bigint[]) h";
    const [first] = await texts(db, wait, [holds.map(({ holder }) => holder)]);
    const read = `SELECT holder::text, commits::text FROM ${this.#locks} WHERE name = ANY($1)`;
    const rows = await texts(db, read, [holds.map(({ name }) => name)]);
    return [first![0]!, new Map(rows.map(([holder, commits]) => [holder!, Number(commits)]))];
  }

  async transactionId(db: ClientBase): Promise<string> {
    return (await texts(db, "SELECT txid_current()::text", []))[0]![0]!;
  }

  /** Counts the commit, which locks each name's row against a takeover. Returns those who still hold one. */
  async fence(db: ClientBase, holds: Hold[]): Promise<string[]> {
    const count = `
      UPDATE ${this.#locks} SET commits = commits + 1
      WHERE name = ANY($1) AND holder = ANY($2::bigint[]) RETURNING holder::text`;
    const values = [holds.map(({ name }) => name), holds.map(({ holder }) => holder)];
    return (await texts(db, count, values)).flat();
  }

  async write(db: ClientBase, puts: StoreRecord[], deletes: string[]): Promise<void> {
    const write = `
      WITH deleted AS (DELETE FROM ${this.#records} WHERE key = ANY($3))
      INSERT INTO ${this.#records}
      SELECT key, decode(hex, 'hex') FROM unnest($1::text[], $2::text[]) AS puts (key, hex)
      ON CONFLICT (key) DO UPDATE SET value = excluded.value`;
    // One statement can change a row only once.
    const kept = new Map(puts);
    for (const key of deletes) kept.delete(key);
    const values = [...kept.values()].map((value) => Buffer.from(value).toString("hex"));
    await db.query(write, [[...kept.keys()], values, deletes]);
  }
}
