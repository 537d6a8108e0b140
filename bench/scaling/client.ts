// Plays each round on a new client, and answers with the CPU time and memory that it cost.
import { cpuClock, receive, send } from "../../testkit/measure/parent.ts";
import type { Client, RestitchError } from "restitch";
import * as custom from "restitch/custom";
import * as jetstream from "restitch/jetstream";
import * as nostr from "restitch/nostr";
import { memoryInUse } from "../../testkit/measure/memory.ts";
import plant from "../../testkit/scenarios/plant.json" with { type: "json" };
import type { CatchUp, Cost, Events, Round, TimeOnly, Writes } from "./rounds.ts";

/** A client, and the work to time on it, which resolves with its CPU microseconds for each unit. */
type Prepared = [client: Client, work: () => Promise<number>];

/** A timeout or any other problem that the client carries on from spoils the run. */
function onError(error: RestitchError): void {
  // One row fills the dedupe window on purpose.
  if (error.code === "dedupe-limit") return;
  console.error(error);
  process.exit(1);
}

function connectNostr(url: string, { maxRememberedIds, maxSubscriptions }: Partial<Events> = {}) {
  // The default pace of requests would only add waiting.
  const limits = { maxSubscriptions, maxFrames: 10_000, fetch: false };
  return nostr.connect({ relays: url, verify: false, maxRememberedIds, limits, onError });
}

const connectCustom = (url: string, maxWaitingWrites?: number) =>
  custom.connect({
    url,
    protocol: plant,
    maxWaitingWrites,
    onError,
  });

async function prepareEvents(round: Events): Promise<Prepared> {
  const { protocol, url, filters, chunk, maxRememberedIds } = round;
  const client = await (protocol === "nostr"
    ? connectNostr(url, round)
    : jetstream.connect({ urls: url, maxRememberedIds, onError }));
  const work = async () => {
    const all = Promise.withResolvers<void>();
    let [events, live, cpu] = [0, 0, cpuClock()];
    const consume = async (filter: nostr.Filter & jetstream.JetstreamFilter) => {
      for await (const item of client.subscribe(filter)) {
        if (item.type === "gap") throw new Error(`A gap: ${item.reason}.`);
        if (item.type === "event") {
          if (++events === round.events) all.resolve();
          else if (chunk && events % chunk === 0) send("more");
        } else if (chunk && ++live === filters.length) {
          cpu = cpuClock();
          send("more");
        }
      }
    };
    for (const filter of filters) consume(filter as never).catch(all.reject);
    await all.promise;
    const micros = cpu();
    const taken = client.stats().events;
    if (taken !== round.events) throw new Error(`Took in ${taken} events of ${round.events}.`);
    return micros / events;
  };
  return [client, work];
}

async function prepareCatchUp(round: CatchUp): Promise<Prepared> {
  const client = await (round.protocol === "nostr" ? connectNostr : connectCustom)(round.url);
  const subscribe = (topics: string[]) =>
    "publish" in client
      ? client.subscribe({ "#t": topics })
      : client.subscribe(topics, { cursor: 0 });
  // This opens the socket, whose cost would weigh on the small size.
  await subscribe(["opener"]).caughtUp();
  let events = 0;
  const catchUp = async (topics: string[]) => {
    // Leaving a `for await` would close the subscription.
    for (const items = subscribe(topics)[Symbol.asyncIterator](); ; events++) {
      const { value: item } = await items.next();
      if (item?.type === "event") continue;
      if (item?.type === "caughtUp" && item.topics.length + item.unreachable.length === 0) return;
      throw new Error(`Not caught up: ${JSON.stringify(item)}.`);
    }
  };
  const work = async () => {
    const cpu = cpuClock();
    await Promise.all(round.subscriptions.map(catchUp));
    const micros = cpu();
    if (events !== round.events) throw new Error(`Caught up on ${events} of ${round.events}.`);
    return micros / round.subscriptions.flat().length;
  };
  return [client, work];
}

async function prepareWrites({ url, writes }: Writes): Promise<Prepared> {
  const client = await connectCustom(url, writes);
  await client.pause();
  const work = async () => {
    const cpu = cpuClock();
    for (let at = 0; at < writes; at++) {
      const { queued } = await client.write("t", at, { outbox: true });
      if (!queued) throw new Error(`Write ${at} was not queued.`);
    }
    client.resume();
    const results = client.results({ ack: "onNext" })[Symbol.asyncIterator]();
    for (let at = 0; at < writes; at++) {
      const { value: item } = await results.next();
      if (!item?.result) throw new Error(`Write ${at} has no result.`, { cause: item?.error });
    }
    return cpu() / writes;
  };
  return [client, work];
}

function prepare(round: Round): Promise<Prepared> {
  if (round.play === "events") return prepareEvents(round);
  return round.play === "catchUp" ? prepareCatchUp(round) : prepareWrites(round);
}

async function bytesInUse(): Promise<number> {
  const { heap, wasm } = await memoryInUse();
  return heap + wasm;
}

let measuresMemory = true;
for (let baseline: number | undefined; ;) {
  const round = await receive<Round | TimeOnly>();
  if (round.play === "timeOnly") {
    measuresMemory = false;
    continue;
  }
  const [client, work] = await prepare(round);
  baseline ??= await bytesInUse();
  const microsPerUnit = await work();
  const { rememberedIds } = client.stats();
  const bytes = measuresMemory ? (await bytesInUse()) - baseline : 0;
  await client.close();
  send({ microsPerUnit, bytes, rememberedIds } satisfies Cost);
}
