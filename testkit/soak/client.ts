// The soaked process: a client for each protocol. It keeps no record of what it has received.
import { job, receive, send } from "../measure/parent.ts";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, type HandlerContext, memoryStore } from "restitch";
import * as custom from "restitch/custom";
import * as jetstream from "restitch/jetstream";
import * as nostr from "restitch/nostr";
import { memoryInUse } from "../measure/memory.ts";
import plant from "../scenarios/plant.json" with { type: "json" };
import {
  PROTOCOLS,
  TOPIC,
  type Command,
  type Job,
  type Protocol,
  type Report,
} from "./messages.ts";

const { urls, isTight } = job<Job>();
const report: (message: Report) => void = send;

// Short waits fit more faults into a run. Small bounds are reached in its first minutes, so that
// any later growth is a leak.
const TIGHT = {
  retry: { initialDelayMs: 100, maxDelayMs: 1000, restartSpreadMs: 500 },
  watchdog: { probeAfterMs: 1000, probeTimeoutMs: 3000, silenceMs: 4000 },
  buffer: { maxItems: 256 },
  maxRememberedIds: 2000,
};
const options = { store: memoryStore(), ...(isTight && TIGHT) };

/** Shorter than most stalls, so that a close often cancels a handler. */
const DRAIN_MS = 1000;

type Item<Event> =
  | { type: "event"; event: Event; redelivered: boolean }
  | { type: "gap"; reason: string; from?: unknown; to?: unknown }
  | { type: "caughtUp" };

const stalledUntil = { nostr: 0, jetstream: 0, custom: 0 };

const handler =
  <Event>(protocol: Protocol, indexOf: (event: Event) => unknown) =>
  async (item: Item<Event>, { signal }: HandlerContext) => {
    if (item.type === "caughtUp") return report({ type: "caughtUp", protocol });
    if (item.type === "gap") {
      return report({ type: "gap", protocol, text: `${item.reason}, ${item.from} to ${item.to}` });
    }
    // On arrival, since a cancelled handler may end after the one that has the flagged repeat.
    const index = Number(indexOf(item.event));
    report({ type: "event", protocol, index, redelivered: item.redelivered });
    const stallMs = stalledUntil[protocol] - performance.now();
    if (stallMs <= 0) return;
    await sleep(stallMs, undefined, { signal }).catch((error: unknown) => {
      report({ type: "cancelled", protocol, index });
      throw error;
    });
  };

// A `run` that fails is an unhandled rejection, which ends the soak.
const OPENERS = {
  async nostr() {
    const client = await nostr.connect({
      ...options,
      relays: urls.nostr,
      resume: isTight ? { horizonSeconds: 30 } : undefined,
    });
    const notes = client.subscribe({ kinds: [1] }, { name: "nostr" });
    void notes.run(handler<nostr.NostrEvent>("nostr", (event) => event.content));
    return client;
  },
  async jetstream() {
    const client = await jetstream.connect({ ...options, urls: urls.jetstream });
    const posts = client.subscribe({ cursor: 0 }, { name: "jetstream" });
    const rkey = (event: object) => (event as { commit: { rkey: string } }).commit.rkey;
    void posts.run(handler("jetstream", rkey));
    return client;
  },
  async custom() {
    const client = await custom.connect({ ...options, url: urls.custom, protocol: plant });
    const line = client.subscribe<{ value: number }>(TOPIC, { name: "custom", cursor: 0 });
    void line.run(handler<{ value: number }>("custom", (event) => event.value));
    return client;
  },
};

const clients = new Map<Protocol, Client>();
for (const protocol of PROTOCOLS) clients.set(protocol, await OPENERS[protocol]());

for (;;) {
  const command = await receive<Command>();
  if (command.type === "measure") report({ type: "memory", ...(await memoryInUse()) });
  else if (command.type === "stall")
    stalledUntil[command.protocol] = performance.now() + command.ms;
  else {
    await clients.get(command.protocol)?.close({ drainMs: DRAIN_MS });
    clients.set(command.protocol, await OPENERS[command.protocol]());
  }
}
