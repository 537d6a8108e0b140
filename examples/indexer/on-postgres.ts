// The indexer as a replica. Start any number: one indexes, and the others wait to take over.
// LEASE_MS sets how long they wait for one that has died.
import pg from "pg";
import { connect, type JetstreamItem } from "restitch/jetstream";
import { postgresStore, type Transaction } from "restitch/postgres";
import { drainOnSignal, type Post, POSTS, rowOf } from "./posts.ts";

// No table has a unique key: only the shared transaction keeps a row from being written twice.
// The lock keeps replicas that start together from creating a table twice.
const SCHEMA = `
  SELECT pg_advisory_xact_lock(1);
  CREATE TABLE IF NOT EXISTS posts (did text, rkey text, operation text, text text);
  CREATE TABLE IF NOT EXISTS gaps (from_us bigint, to_us bigint, reason text);
`;

const ADD_POSTS =
  "INSERT INTO posts SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])";

async function write(items: readonly JetstreamItem<Post>[], db: Transaction): Promise<void> {
  const rows = items.flatMap((item) => rowOf(item) ?? []);
  const columns = ["did", "rkey", "operation", "text"] as const;
  const values = columns.map((column) => rows.map((row) => row[column]));
  await db.query(ADD_POSTS, values);
  for (const gap of items.filter((item) => item.type === "gap"))
    await db.query("INSERT INTO gaps VALUES ($1, $2, $3)", [gap.from, gap.to, gap.reason]);
}

export async function index(url: string, connectionString: string): Promise<void> {
  const pool = new pg.Pool({ connectionString, connectionTimeoutMillis: 5000 });
  const store = await postgresStore(pool, { leaseMs: Number(process.env.LEASE_MS) || undefined });
  await pool.query(SCHEMA);
  const client = await connect({
    urls: url,
    store,
    onError: (error) => console.warn(error.message),
  });
  const posts = client.subscribe<Post>(POSTS, { name: "posts" });
  drainOnSignal(posts);
  console.log("indexing into PostgreSQL");
  posts.status.subscribe(({ phase, waitingFor }) =>
    console.log(waitingFor === "lock" ? "standing by" : phase),
  );

  try {
    await store.run(posts, write);
    console.log(`drained after ${posts.stats().events} events`);
  } finally {
    await client.close();
    await pool.end();
  }
}
