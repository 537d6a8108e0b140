// Catches up, then counts the timers that fire and the probes that go out while nothing happens.
import { job, send } from "../../testkit/measure/parent.ts";
import { setTimeout as sleep } from "node:timers/promises";
import * as custom from "restitch/custom";
import * as jetstream from "restitch/jetstream";
import * as nostr from "restitch/nostr";
import { WebSocket } from "ws";
import plant from "../../testkit/scenarios/plant.json" with { type: "json" };
import { requireLoopback } from "../../testkit/measure/loopback.ts";

export interface Job {
  protocol: "nostr" | "jetstream" | "custom";
  url: string;
  heartbeatMs: number;
  idleMs: number;
}

export type Counts = typeof counts;

// What follows a catch-up is not idleness. The last of it is a look for a stalled handler, after 5 s.
const SETTLE_MS = 6000;

const { protocol, url, heartbeatMs, idleMs } = job<Job>();
const counts = { timers: 0, heartbeats: 0, received: 0, dials: 0 };

for (const name of ["setTimeout", "setInterval", "setImmediate"] as const) {
  const counting = new Proxy(globalThis[name], {
    apply(target, self, [callback, ...rest]) {
      // Only the library's own timers: Node's `fetch` keeps some too.
      const ours = new Error().stack?.includes(new URL(".", import.meta.resolve("restitch")).href);
      const counted = (...args: unknown[]) => (counts.timers++, callback(...args));
      return Reflect.apply(target, self, [ours ? counted : callback, ...rest]);
    },
  });
  Object.assign(globalThis, { [name]: counting });
}

function transport({ url }: { url: string }): WebSocket {
  requireLoopback(url);
  counts.dials++;
  const socket = new WebSocket(url);
  socket.on("message", () => counts.received++).on("pong", () => counts.received++);
  const [send, ping] = [socket.send.bind(socket), socket.ping.bind(socket)];
  socket.ping = () => (counts.heartbeats++, ping());
  socket.send = (text: string) => {
    if (/^\["REQ"|"op":"ping"/.test(text)) counts.heartbeats++;
    send(text);
  };
  return socket;
}

const options = { transport, watchdog: { probeAfterMs: heartbeatMs } };
const named = { name: "idle" };
const SUBSCRIBERS = {
  nostr: async () =>
    (await nostr.connect({ ...options, relays: url })).subscribe({ kinds: [1] }, named),
  jetstream: async () => (await jetstream.connect({ ...options, urls: url })).subscribe({}, named),
  async custom() {
    const client = await custom.connect({ ...options, url, protocol: plant });
    return client.subscribe("line", named);
  },
};

const subscription = await SUBSCRIBERS[protocol]();
void subscription.run(() => {});
await subscription.caughtUp();
await sleep(SETTLE_MS);
Object.assign(counts, { timers: 0, heartbeats: 0, received: 0, dials: 0 });
await sleep(idleMs);
send(counts);
