// The JavaScript consumer. README.md describes what it reads and writes.

import { once } from "node:events";
import { writeSync } from "node:fs";
import type { CaughtUpItem, EventItem, GapItem } from "restitch";
import type { TopicEventItem } from "restitch/custom";
import { sqliteStore } from "restitch/sqlite";
import { numberOf, SET_UPS } from "../matrix/set-ups.ts";
import type { ConsumerConfig, ConsumerLine } from "./types.ts";

const config = JSON.parse(process.argv.at(-1) as string) as ConsumerConfig;
const say = (line: ConsumerLine) => writeSync(1, `${JSON.stringify(line)}\n`);
const released = once(process.stdin, "data");
const inputEnded = once(process.stdin, "end");

const store = config.store ? await sqliteStore(config.store) : undefined;
const naming = { name: store && "scenario" };
const options = {
  store,
  retry: config.retry,
  watchdog: config.watchdog,
  buffer: { maxItems: config.bufferItems },
  onError: (error: Error) => console.error(error.message),
};

let events = 0;
function handler<E>(indexOf: (event: E) => unknown) {
  return async (item: EventItem<E> | GapItem<unknown> | CaughtUpItem) => {
    if (item.type === "caughtUp") say({ type: "caughtUp" });
    if (item.type === "gap") say({ type: "gap", reason: item.reason });
    if (item.type !== "event") return;
    const { redelivered, topic, cursor } = item as typeof item & Partial<TopicEventItem<E>>;
    say({ type: "event", index: Number(indexOf(item.event)), redelivered, topic, cursor });
    if (++events === config.holdAt) await released;
  };
}

async function startPreset(preset: "sse" | "graphqlWs") {
  const { connect } = await import("restitch/custom");
  const setUp = SET_UPS[preset];
  const server = { ...setUp.options(new URL(config.url).origin), ...setUp.login(config.token!) };
  const client = await connect({ ...options, ...server });
  const ticks = client.subscribe("tick", { ...naming, values: setUp.values?.("tick") });
  return { client, running: ticks.run(handler(numberOf)) };
}

const STARTERS = {
  async nostr() {
    const { connect } = await import("restitch/nostr");
    const client = await connect({ ...options, relays: [config.url] });
    const notes = client.subscribe({ kinds: [1] }, naming);
    return { client, running: notes.run(handler((event: { content: string }) => event.content)) };
  },

  async jetstream() {
    const { connect } = await import("restitch/jetstream");
    const client = await connect({ ...options, urls: [config.url] });
    const indexOf = (event: unknown) =>
      (event as { commit: { record: { index: number } } }).commit.record.index;
    return { client, running: client.subscribe({}, naming).run(handler(indexOf)) };
  },

  async custom() {
    const { connect } = await import("restitch/custom");
    const client = await connect({ ...options, url: config.url, protocol: config.description! });
    const indexOf = (event: unknown) => (event as { value: number }).value;
    return { client, running: client.subscribe("line", naming).run(handler(indexOf)) };
  },

  sse: () => startPreset("sse"),

  graphqlWs: () => startPreset("graphqlWs"),
};

const { client, running } = await STARTERS[config.protocol]();
client.status.subscribe((status) => status.catchUp.throttled > 0 && say({ type: "throttled" }));
await Promise.race([running, inputEnded]);
await client.close();
await running;
store?.close();
