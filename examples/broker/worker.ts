// One of a group of workers that count each author's posts.
//   node examples/broker/worker.ts <nats url> <postgres url> <worker's name>
import { jetstream, type JsMsg } from "@nats-io/jetstream";
import pg from "pg";
import type { JetstreamEvent } from "restitch/jetstream";
import { type Gap, GAPS, GROUP, openStream, STREAM } from "./stream.ts";

const [natsUrl, connectionString, name] = process.argv.slice(2) as [string, string, string];

const SCHEMA = `
  SELECT pg_advisory_xact_lock(1);
  CREATE TABLE IF NOT EXISTS handled (id text PRIMARY KEY, worker text NOT NULL);
  CREATE TABLE IF NOT EXISTS authors (did text PRIMARY KEY, posts integer NOT NULL);
  CREATE TABLE IF NOT EXISTS gaps (from_us bigint, to_us bigint, reason text);
`;

// A broker delivers at least once. So the id and the effect are one statement, and a known id has no effect.
const ONCE =
  "WITH new AS (INSERT INTO handled VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id)";
const COUNT_POST = `${ONCE} INSERT INTO authors SELECT $3, 1 FROM new
  ON CONFLICT (did) DO UPDATE SET posts = authors.posts + 1`;
const ADD_GAP = `${ONCE} INSERT INTO gaps SELECT $3, $4, $5 FROM new`;

const pool = new pg.Pool({ connectionString, connectionTimeoutMillis: 5000 });
pool.on("error", (error) => console.warn(error.message));
await pool.query(SCHEMA);

async function apply(message: JsMsg): Promise<void> {
  const once = [message.headers?.get("Nats-Msg-Id"), name];
  if (message.subject === GAPS) {
    const { from, to, reason } = message.json<Gap>();
    await pool.query(ADD_GAP, [...once, from, to, reason]);
    return;
  }
  const event = message.json<JetstreamEvent>();
  if (event.kind === "commit" && event.commit.operation === "create")
    await pool.query(COUNT_POST, [...once, event.did]);
}

const nats = await openStream(natsUrl);
const group = await jetstream(nats).consumers.get(STREAM, GROUP);
const messages = await group.consume({ max_messages: 32 });
process.once("SIGTERM", () => void messages.close());
console.log("working");

for await (const message of messages) {
  try {
    await apply(message);
    message.ack();
  } catch (error) {
    console.warn(String(error));
    message.nak(1000);
  }
}
await Promise.all([nats.drain(), pool.end()]);
