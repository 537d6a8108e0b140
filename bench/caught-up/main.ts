// Time from socket open to caught up on Nostr, beside fetching the same pages by hand.
import { FaultProxy } from "../../testkit/net/fault-proxy.ts";
import { nowSeconds, unsignedEvent, unsignedEvents } from "../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../testkit/servers/nostr/relay.ts";
import { Child } from "../../testkit/measure/child.ts";
import {
  flags,
  interleave,
  printTable,
  times,
  verdict,
  whole,
} from "../../testkit/measure/report.ts";
import type { Result, Round } from "./client.ts";

const CONTENDERS = ["restitch", "byHand"] as const;
const [CAP, EVENTS_PER_SECOND, WARM_UP_ROUNDS, TARGET] = [500, 10, 2, 1.5];

const { missed, rounds, rtt } = flags({ missed: 1200, rounds: 7, rtt: 20 });
const client = new Child<Result>(new URL("client.ts", import.meta.url), null);
const requests = { restitch: 0, byHand: 0 };

async function measure(contender: Round["contender"]): Promise<number> {
  const relay = await ScriptedRelay.start({ cap: CAP });
  const proxy = await FaultProxy.start(relay.url);
  proxy.latencyMs = rtt / 2;
  const lastSeen = nowSeconds() - Math.ceil(missed / EVENTS_PER_SECOND) - 10;
  relay.publish(unsignedEvent({ created_at: lastSeen }));
  client.send({ contender, url: proxy.url, lastSeen, pageSize: CAP } satisfies Round);
  await client.receive();

  const dated = (at: number) => ({ created_at: lastSeen + 1 + Math.floor(at / EVENTS_PER_SECOND) });
  relay.publish(unsignedEvents(missed, dated));
  relay.resetLog();
  client.send({});
  const { ms, events } = await client.receive();
  if (events !== missed) throw new Error(`${contender} caught up with ${events} of ${missed}.`);
  requests[contender] = relay.log.requests.length;
  await proxy.close();
  await relay.close();
  return ms;
}

await interleave(CONTENDERS, WARM_UP_ROUNDS, measure);
const ms = await interleave(CONTENDERS, rounds, measure);
await client.stop();

const ratio = ms.restitch / ms.byHand;
printTable(
  `From socket open to caught up on Node: ${whole(missed)} missed events, a relay cap of ${CAP}, ` +
    `a ${rtt} ms round trip and verification off, median of ${rounds}. The client by hand knows ` +
    "the cap and makes no live subscription.",
  ["restitch", "Pages by hand", "Ratio", "Target"],
  [
    [
      ...CONTENDERS.map((name) => `${whole(ms[name])} ms (${requests[name]} REQs)`),
      times(ratio),
      `at most ${TARGET}x: ${verdict(ratio <= TARGET)}`,
    ],
  ],
);
