// Feeds Jetstream's posts, and its gaps, to a NATS stream. Of several feeders, one at a time does.
//   node examples/broker/feeder.ts <jetstream url> <nats url> <postgres url>
import { jetstream } from "@nats-io/jetstream";
import pg from "pg";
import { connect, type JetstreamItem } from "restitch/jetstream";
import { postgresStore } from "restitch/postgres";
import { EVENTS, type Gap, GAPS, MAX_FRAME_BYTES, openStream } from "./stream.ts";

const [url, natsUrl, connectionString] = process.argv.slice(2) as [string, string, string];
const nats = await openStream(natsUrl);
const stream = jetstream(nats);
const pool = new pg.Pool({ connectionString, connectionTimeoutMillis: 5000 });
const client = await connect({
  urls: url,
  store: await postgresStore(pool),
  maxFrameBytes: MAX_FRAME_BYTES,
  onError: (error) => console.warn(error.message),
});

let repeats = 0;

/** It returns once the stream has stored the message, and only then can the position pass it. */
async function forward(item: JetstreamItem): Promise<void> {
  if (item.type === "event") {
    const { duplicate } = await stream.publish(EVENTS, item.raw, { msgID: item.id });
    if (duplicate) repeats++;
  }
  if (item.type === "gap") {
    const { from, to, reason, suspected, server } = item;
    const gap: Gap = { from, to, reason, suspected, server };
    await stream.publish(GAPS, JSON.stringify(gap), { msgID: `gap/${from}/${to}/${reason}` });
  }
  if (item.type === "caughtUp") console.log("caught up");
}

const posts = client.subscribe({ collections: ["app.bsky.feed.post"] }, { name: "feeder" });
process.once("SIGTERM", () => void posts.close().catch(() => {}));
try {
  // While the broker is down or full, the feeder waits. The position stays, so nothing is lost.
  await posts.run(forward, { concurrency: 64, onError: () => "retry", maxAttempts: 1_000_000 });
  console.log(`the stream dropped ${repeats} repeats`);
} finally {
  await client.close();
  await Promise.all([nats.close(), pool.end()]);
}
