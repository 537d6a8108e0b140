// Clients that work through one backlog with one handler.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { connect, memoryStore, type Store } from "restitch/jetstream";
import { sqliteStore } from "restitch/sqlite";

const BUFFER_ITEMS = 8192;
const FIRST_WAIT_MS = 50;

export interface Event {
  cursor?: number;
}

export interface Job {
  url: string;
  /** The first event's time. Sequence numbers run from 1 to `events`. */
  startUs: number;
  events: number;
  handle(event: Event): void;
}

/** Resolves to how often its buffer filled. */
export type Contender = (job: Job) => Promise<number>;

async function restitch(job: Job, store: Store): Promise<number> {
  const buffer = { maxItems: BUFFER_ITEMS, pauseReads: false };
  const client = await connect({ urls: job.url, buffer, store });
  let [fills, wasFull] = [0, false];
  client.status.subscribe(({ catchUp }) => {
    if (catchUp.throttled > 0 && !wasFull) fills++;
    wasFull = catchUp.throttled > 0;
  });
  await client.subscribe({ cursor: job.startUs }, { name: "bench" }).run(
    (item) => {
      if (item.type !== "event") return undefined;
      job.handle(item.event);
      if (item.event.cursor === job.events) void client.close();
      // Bun runs a handler that never waits inside the socket's read, so no buffer would fill.
      return item.event.cursor === 1 ? sleep(FIRST_WAIT_MS) : undefined;
    },
    { onError: () => "stop" },
  );
  await client.close();
  return fills;
}

export const inMemory: Contender = (job) => restitch(job, memoryStore());

export const onSqlite: Contender = async (job) => {
  const folder = mkdtempSync(join(tmpdir(), "restitch-bench-"));
  const store = await sqliteStore(join(folder, "bench.db"));
  try {
    return await restitch(job, store);
  } finally {
    store.close();
    rmSync(folder, { recursive: true });
  }
};

/** Handles each frame as it arrives, and never reconnects. */
export const bareSocket: Contender = (job) =>
  new Promise((resolve, reject) => {
    const socket = new WebSocket(`${job.url}?cursor=${job.startUs}`);
    socket.onclose = () => reject(new Error("The bare socket was closed."));
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data) as Event;
      job.handle(event);
      if (event.cursor !== job.events) return;
      resolve(0);
      socket.close();
    };
  });

/** Handles one connection's frames until its buffer has overflowed and then drained. */
async function fillAndDrain(job: Job, from: number): Promise<{ next: number; filled: boolean }> {
  const socket = new WebSocket(`${job.url}?cursor=${from}`);
  const frames: string[] = [];
  let [taken, filled, lost] = [0, false, false];
  let wake = () => {};
  socket.onclose = () => ((lost = true), wake());
  socket.onmessage = ({ data }) => {
    filled ||= frames.length - taken >= BUFFER_ITEMS;
    if (filled) socket.close();
    else frames.push(data);
    wake();
  };
  while (from + taken <= job.events && !(filled && taken === frames.length)) {
    if (taken === frames.length) {
      if (lost) throw new Error("The draining client's socket was closed.");
      await new Promise<void>((resolve) => (wake = resolve));
    }
    const sliceEnds = performance.now() + 8;
    while (taken < frames.length && performance.now() < sliceEnds) {
      job.handle(JSON.parse(frames[taken++] as string) as Event);
    }
    await nextTurn();
  }
  socket.close();
  return { next: from + taken, filled };
}

/** Closes when its buffer is full, drains it fully, then waits 1 ms, doubling up to 1,000. */
export const drainThenBackOff: Contender = async (job) => {
  for (let fills = 0, from = 1; ;) {
    const { next, filled } = await fillAndDrain(job, from);
    if (next > job.events) return fills + Number(filled);
    from = next;
    await sleep(Math.min(2 ** fills++, 1000));
  }
};
