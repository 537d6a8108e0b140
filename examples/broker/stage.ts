// Runs a feeder and three workers on real servers, kills the feeder and a worker, and counts the effects.
import { spawn } from "node:child_process";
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
  /** How many of the second feeder's messages the stream already had. */
  repeats: number;
  /** Of the feeder and the workers that were left, after SIGTERM. */
  exitCodes: (number | null)[];
}

interface Program {
  output(): string;
  /** Resolves with the exit code. */
  stop(signal: "SIGKILL" | "SIGTERM"): Promise<number | null>;
}

function run(program: string, args: string[]): Program {
  const file = fileURLToPath(new URL(program, import.meta.url));
  const child = spawn(process.execPath, [file, ...args], { stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  let output = "";
  child.stdout.on("data", (data) => (output += data));
  return {
    output: () => output,
    async stop(signal) {
      child.kill(signal);
      return (await closed)[0];
    },
  };
}

const until = (condition: () => unknown) => waitFor(() => sleep(20).then(condition), PATIENCE_MS);

/** Holds up writes to a table, so that a kill comes at the worst moment. */
async function whileLocked(pool: pg.Pool, table: string, act: () => Promise<void>): Promise<void> {
  const db = await pool.connect();
  await db.query(`BEGIN; LOCK ${table} IN SHARE MODE`);
  await act().finally(() => db.release(true));
}

export async function play(say: (line: string) => void): Promise<Outcome> {
  const cleanups: (() => Promise<unknown>)[] = [];
  const start = async (file: string, ...args: string[]): Promise<Program> => {
    const program = run(file, args);
    cleanups.push(() => program.stop("SIGKILL"));
    // Each prints its first line once it is at work.
    await until(program.output);
    return program;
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

    const startFeeder = () => start("feeder.ts", source.url, broker.url, database.url);
    const startWorker = (name: string) => start("worker.ts", broker.url, database.url, name);
    const group = () => manager.consumers.info(STREAM, GROUP);
    const [doomed, ...workers] = await Promise.all(WORKERS.map(startWorker));
    const feeder = await startFeeder();
    say(`A feeder and ${WORKERS.length} workers are running.`);
    source.events.generate(POSTS * 0.2, { dids: AUTHORS });
    await until(async () => (await column("SELECT FROM handled")).length >= POSTS * 0.2);

    await whileLocked(pool, "restitch_records", async () => {
      source.events.generate(POSTS * 0.4, { dids: AUTHORS });
      await until(async () => (await stored()) >= POSTS * 0.3);
      await feeder.stop("SIGKILL");
    });
    say("Killed the feeder before it had saved its position. The next waits for its lease.");
    const successor = await startFeeder();

    await whileLocked(pool, "authors", async () => {
      source.events.generate(1, { textLength: MAX_FRAME_BYTES });
      source.events.generate(POSTS * 0.4, { dids: AUTHORS });
      const waiting = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'authors'::regclass";
      await until(async () => (await column(waiting)).length === WORKERS.length);
      await doomed!.stop("SIGKILL");
    });
    say("Killed worker a between a post's effect and its acknowledgement.");
    await until(async () => {
      const { num_pending, num_ack_pending, delivered } = await group();
      return delivered.stream_seq > POSTS && num_pending + num_ack_pending === 0;
    });
    const survivors = [successor, ...workers];
    const exitCodes = await Promise.all(survivors.map((program) => program.stop("SIGTERM")));

    return {
      exitCodes,
      repeats: Number(/dropped (\d+)/.exec(successor.output())?.[1]),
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
