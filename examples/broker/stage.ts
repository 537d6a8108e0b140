// Runs a feeder and three workers on real servers, kills the feeder and a worker, and counts the effects.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { jetstreamManager } from "@nats-io/jetstream";
import pg from "pg";
import { waitFor } from "../../testkit/net/wait-for.ts";
import { ScriptedJetstream } from "../../testkit/servers/jetstream/server.ts";
import { startNats } from "../../testkit/servers/real/nats.ts";
import { startPostgres } from "../../testkit/servers/real/postgres.ts";
import { GROUP, MAX_FRAME_BYTES, openStream, STREAM } from "./stream.ts";

export const POSTS = 10_000;
export const AUTHORS = 100;
const WORKERS = ["a", "b", "c"];
const PATIENCE_MS = 120_000;

export interface Outcome {
  /** Each author's count of posts. */
  counts: number[];
  /** How many messages each worker applied. */
  shares: Record<string, number>;
  gaps: string[];
  /** How many messages the stream took, and how often it gave one to a worker. */
  stored: number;
  deliveries: number;
}

async function end(child: ChildProcess): Promise<void> {
  if (child.kill("SIGKILL")) await once(child, "exit");
}

export async function play(say: (line: string) => void): Promise<Outcome> {
  const cleanups: (() => Promise<unknown>)[] = [];
  const start = async (program: string, ...args: string[]): Promise<ChildProcess> => {
    const file = fileURLToPath(new URL(program, import.meta.url));
    const child = spawn(process.execPath, [file, ...args], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    cleanups.push(() => end(child));
    // Each prints its first line once it is at work.
    await once(child.stdout.resume(), "data", { signal: AbortSignal.timeout(PATIENCE_MS) });
    return child;
  };

  try {
    const source = await ScriptedJetstream.start();
    cleanups.push(() => source.close());
    const broker = await startNats();
    cleanups.push(broker.stop);
    const database = await startPostgres();
    cleanups.push(database.stop);
    const nats = await openStream(broker.url);
    const pool = new pg.Pool({ connectionString: database.url });
    cleanups.push(() => Promise.all([nats.close(), pool.end()]));
    const manager = await jetstreamManager(nats);
    const stored = async () => (await manager.streams.info(STREAM)).state.last_seq;
    const column = async (sql: string) => (await pool.query({ text: sql, rowMode: "array" })).rows;
    const until = (condition: () => Promise<boolean>) =>
      waitFor(() => sleep(20).then(condition), PATIENCE_MS);

    const startFeeder = () => start("feeder.ts", source.url, broker.url, database.url);
    const startWorker = (name: string) => start("worker.ts", broker.url, database.url, name);
    const [worker] = await Promise.all(WORKERS.map(startWorker));
    const feeder = await startFeeder();
    say(`A feeder and ${WORKERS.length} workers are running. Publishing ${POSTS} posts.`);
    source.events.generate(POSTS / 2, { dids: AUTHORS });

    await until(async () => (await stored()) >= POSTS / 10);
    await end(feeder);
    say(`Killed the feeder after ${await stored()} messages. The next waits for its lease.`);
    await until(async () => (await column("SELECT FROM handled WHERE worker = 'a'")).length > 0);
    const successor = startFeeder();
    source.events.generate(1, { textLength: MAX_FRAME_BYTES });
    source.events.generate(POSTS / 2, { dids: AUTHORS });
    say("Published one more post, which is too large for the broker.");

    await until(async () => (await stored()) >= POSTS * 0.8);
    await end(worker!);
    say("Killed worker a. Its messages will go to the others.");
    await successor;
    const group = () => manager.consumers.info(STREAM, GROUP);
    await until(async () => {
      const { num_pending, num_ack_pending, delivered } = await group();
      return delivered.stream_seq > POSTS && num_pending + num_ack_pending === 0;
    });

    return {
      counts: (await column("SELECT posts FROM authors")).flat(),
      shares: Object.fromEntries(
        await column("SELECT worker, count(*)::integer FROM handled GROUP BY 1 ORDER BY 1"),
      ),
      gaps: (await column("SELECT reason FROM gaps")).flat(),
      stored: await stored(),
      deliveries: (await group()).delivered.consumer_seq,
    };
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
}
