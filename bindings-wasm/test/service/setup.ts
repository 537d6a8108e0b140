import { connect as dial, createServer, type Socket } from "node:net";
import { after, before, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import type { RestitchError } from "restitch";
import { connect, type JetstreamItem } from "restitch/jetstream";
import { type BatchHandler, type PostgresOptions, postgresStore } from "restitch/postgres";
import { listen } from "../../../testkit/net/listen.ts";
import { waitFor } from "../../../testkit/net/wait-for.ts";
import { ScriptedJetstream } from "../../../testkit/servers/jetstream/server.ts";
import { type Postgres, startPostgres } from "../../../testkit/servers/real/postgres.ts";
import { open } from "../store/support/harness.ts";

/** Short, but long enough that a busy machine does not cost a holder its name. */
export const LEASE_MS = 4000;

/** It asks seldom enough for a condition that is a query. */
export const eventually = (condition: () => unknown) =>
  waitFor(
    Object.assign(() => sleep(20).then(condition), { toString: () => String(condition) }),
    60_000,
  );

/** It ends after the test's clients, which close in hooks of their own. */
export function openPool(t: TestContext, url: string, config: pg.PoolConfig = {}): pg.Pool {
  const pool = new pg.Pool({ connectionString: url, allowExitOnIdle: true, ...config });
  t.signal.addEventListener("abort", () => void (pool.ending || pool.end()));
  return pool.on("error", () => {});
}

export async function column(pool: pg.Pool, text: string): Promise<unknown[]> {
  return (await pool.query({ text, rowMode: "array" })).rows.flat();
}

/** One server for a file's tests. */
export function sharedPostgres(): () => Postgres {
  let server: Postgres;
  before(async () => void (server = await startPostgres()));
  after(() => server.stop());
  return () => server;
}

export type Item = JetstreamItem<{ index: number }>;

export const indexesOf = (items: readonly Item[]): number[] =>
  items.flatMap((item) =>
    item.type === "event" && item.event.kind === "commit" ? Number(item.event.commit.rkey) : [],
  );

export const insert: BatchHandler<Item> = (items, db) =>
  db.query("INSERT INTO rows SELECT unnest($1::integer[])", [indexesOf(items)]);

/** A source, a new database with a table `rows`, and the way to start replicas on them. */
export async function service(t: TestContext, postgres: Postgres, columns = "n integer") {
  const source = await ScriptedJetstream.start();
  t.after(() => source.close());
  const url = await postgres.createDatabase();
  const pool = openPool(t, url);
  await pool.query(`CREATE TABLE rows (${columns})`);
  const filter = { cursor: Date.now() * 1000 - 1000 };
  const rows = () => column(pool, "SELECT n FROM rows ORDER BY n");

  async function replica(
    handler: BatchHandler<Item> = insert,
    { via = url, max = 10, ...options }: PostgresOptions & { via?: string; max?: number } = {},
  ) {
    const own = openPool(t, via, { max });
    const store = await postgresStore(own, { leaseMs: LEASE_MS, ...options });
    const client = await open(t, connect, { urls: source.url, store });
    const sub = client.subscribe<{ index: number }>(filter, { name: "it's/a name" });
    /** What `run` rejects with. */
    const ended = store.run(sub, handler).catch((error: RestitchError) => error);
    return { pool: own, store, client, sub, ended };
  }

  const written = (count: number) => eventually(async () => (await rows()).length >= count);
  return { source, url, pool, filter, rows, written, replica };
}

/** A link to the database on which a test can lose bytes. The fault proxy speaks only HTTP. */
export async function faultyLink(t: TestContext, databaseUrl: string) {
  const url = new URL(databaseUrl);
  const port = Number(url.port);
  const sockets = new Set<Socket>();
  const link = {
    url: "",
    /** Drops everything in both directions, and closes nothing. */
    isSilent: false,
    /** The first request that has this text gets through, and its connection is cut at the answer. */
    cutAnswerTo: undefined as string | undefined,
    /** The link falls silent in place of passing on the first request that has this text. */
    silenceAt: undefined as string | undefined,
  };
  const server = createServer({ noDelay: true }, (client) => {
    const database = dial({ port, host: "127.0.0.1", noDelay: true });
    let cuts = false;
    client.on("data", (data) => {
      if (link.cutAnswerTo && data.includes(link.cutAnswerTo))
        [cuts, link.cutAnswerTo] = [true, undefined];
      if (link.silenceAt && data.includes(link.silenceAt))
        [link.isSilent, link.silenceAt] = [true, undefined];
      if (!link.isSilent) database.write(data);
    });
    database.on("data", (data) => (cuts ? client.destroy() : link.isSilent || client.write(data)));
    for (const socket of [client, database]) {
      sockets.add(socket.unref().on("error", () => {}));
      socket.on("close", () => link.isSilent || [client, database].map((end) => end.destroy()));
    }
  });
  url.port = String(await listen(server));
  t.signal.addEventListener("abort", () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return Object.assign(link, { url: url.href });
}
