// Many profile reads that are made together, beside applesauce's batching loader.
import { Child } from "../../testkit/measure/child.ts";
import { flags, interleave, printTable, times, whole } from "../../testkit/measure/report.ts";
import { FaultProxy } from "../../testkit/net/fault-proxy.ts";
import { Author } from "../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../testkit/servers/nostr/relay.ts";
import type { Round } from "./client.ts";

const CONTENDERS = {
  restitch: { library: "restitch", loader: "profiles" },
  "applesauce, verifying": { library: "applesauce", loader: "verifiedProfiles" },
  "applesauce, not verifying": { library: "applesauce", loader: "profiles" },
};
const NAMES = Object.keys(CONTENDERS) as (keyof typeof CONTENDERS)[];

const { profiles, rounds, rtt } = flags({ profiles: 200, rounds: 7, rtt: 20 });
const events = Array.from({ length: profiles }, (_, at) => new Author(`${at}`).sign({ kind: 0 }));
const client = new Child<number>(new URL("client.ts", import.meta.url), null);
const requests = new Map<string, number>();
const servers: { close(): unknown }[] = [];

async function measure(name: keyof typeof CONTENDERS): Promise<number> {
  const relay = await ScriptedRelay.start({ subscriptionLimit: { max: 20, reply: "CLOSED" } });
  const proxy = await FaultProxy.start(relay.url);
  servers.push(proxy, relay);
  proxy.latencyMs = rtt / 2;
  relay.publish(events);
  const pubkeys = events.map(({ pubkey }) => pubkey);
  client.send({ ...CONTENDERS[name], url: proxy.url, pubkeys } satisfies Round);
  const ms = await client.receive();
  requests.set(name, relay.log.requests.filter(({ filters }) => filters[0]?.authors).length);
  return ms;
}

await interleave(NAMES, 1, measure);
const ms = await interleave(NAMES, rounds, measure);
await client.stop();
for (const server of servers) await server.close();

printTable(
  `${profiles} profile reads at once on Node, with a ${rtt} ms round trip, median of ${rounds}.`,
  ["Client", "Time", "REQs", "restitch takes"],
  NAMES.map((name) => [
    name,
    `${whole(ms[name])} ms`,
    requests.get(name)!,
    times(ms.restitch / ms[name]),
  ]),
);
