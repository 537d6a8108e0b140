// The server's side of each thing that is scaled. Each plays one round at the given size.
import { ScriptedJetstream } from "../../testkit/servers/jetstream/server.ts";
import { nowSeconds, unsignedEvents } from "../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../testkit/servers/nostr/relay.ts";
import type { Child } from "../../testkit/measure/child.ts";
import { PlantServer } from "../../testkit/servers/plant/server.ts";
import type { Cost, Events, Round } from "./rounds.ts";

export type Load = (client: Child<Cost>, size: number) => Promise<Cost>;

// Live events go out in chunks that fit the client's buffer.
const CHUNK = 2000;
const BACKLOG_EVENTS_PER_SECOND = 100;
// With more, 5,000 topics would overflow one buffer, and the row would time a second fetch.
const STORED_FOR_EACH_TOPIC = 1;

const topicNames = (count: number) => Array.from({ length: count }, (_, at) => `t${at}`);

/** Spreads live events over the topics. Frames are made first, so that any size gets one pace. */
async function live(client: Child<Cost>, topics: number, events: number, more: Partial<Events>) {
  const relay = await ScriptedRelay.start();
  const filters = topicNames(topics).map((topic) => ({ "#t": [topic], limit: 0 }));
  const round = { protocol: "nostr", url: relay.url, filters, events, chunk: CHUNK } as const;
  client.send({ play: "events", ...round, ...more } satisfies Round);
  await client.receive();

  const requestFor = new Map(
    relay.subscriptions.flatMap(({ id, filters }) =>
      filters.flatMap((filter) => filter["#t"] ?? []).map((topic) => [topic, id]),
    ),
  );
  if (requestFor.size !== topics)
    throw new Error(`${requestFor.size} of ${topics} topics are live.`);
  const frames = unsignedEvents(events, (at) => ({ tags: [["t", `t${at % topics}`]] })).map(
    (event, at) => JSON.stringify(["EVENT", requestFor.get(`t${at % topics}`), event]),
  );
  for (;;) {
    for (const frame of frames.splice(0, CHUNK)) relay.sendRaw(frame);
    const answer = await client.receive();
    if (frames.length === 0) return relay.close().then(() => answer);
  }
}

export const nostrLive =
  (events: number, maxSubscriptions?: number): Load =>
  (client, size) =>
    live(client, size, events, { maxSubscriptions });

export const nostrWindow =
  (events: number): Load =>
  (client, size) =>
    live(client, 1, events, { maxRememberedIds: size });

export const nostrBacklog: Load = async (client, events) => {
  const relay = await ScriptedRelay.start();
  const now = nowSeconds();
  const age = (at: number) => Math.ceil((events - at) / BACKLOG_EVENTS_PER_SECOND);
  relay.publish(unsignedEvents(events, (at) => ({ created_at: now - age(at) })));
  const filters = [{ kinds: [1] }];
  const maxRememberedIds = 2 * events;
  const round: Round = {
    play: "events",
    protocol: "nostr",
    url: relay.url,
    filters,
    events,
    maxRememberedIds,
  };
  client.send(round);
  return client.receive().finally(() => relay.close());
};

export const jetstreamBacklog: Load = async (client, events) => {
  const server = await ScriptedJetstream.start();
  const startUs = (Date.now() - 3_600_000) * 1000;
  server.events.generate(events, { startUs, stepUs: 1000 });
  const filters = [{ cursor: startUs }];
  client.send({
    play: "events",
    protocol: "jetstream",
    url: server.url,
    filters,
    events,
  } satisfies Round);
  return client.receive().finally(() => server.close());
};

export const nostrCatchUp: Load = async (client, size) => {
  const relay = await ScriptedRelay.start();
  const events = size * STORED_FOR_EACH_TOPIC;
  const created_at = nowSeconds() - 60;
  relay.publish(unsignedEvents(events, (at) => ({ created_at, tags: [["t", `t${at % size}`]] })));
  const subscriptions = topicNames(size).map((topic) => [topic]);
  client.send({
    play: "catchUp",
    protocol: "nostr",
    url: relay.url,
    subscriptions,
    events,
  } satisfies Round);
  return client.receive().finally(() => relay.close());
};

/** Fails unless the server got exactly so many commands of a kind, all on one socket. */
async function playOnPlant(
  client: Child<Cost>,
  server: PlantServer,
  round: Round,
  op: string,
  count: number,
) {
  client.send(round);
  const cost = await client.receive().finally(() => server.close());
  const commands = server.commands.filter((command) => command.op === op);
  const sockets = new Set(commands.map(({ connection }) => connection)).size;
  if (commands.length !== count || sockets !== 1) {
    throw new Error(`${commands.length} of ${count} ${op} commands came, on ${sockets} sockets.`);
  }
  return cost;
}

export const customTopics =
  (grouping: "together" | "apart"): Load =>
  async (client, size) => {
    const server = await PlantServer.start();
    const topics = topicNames(size);
    const events = size * STORED_FOR_EACH_TOPIC;
    for (let at = 0; at < events; at++) server.publish(`t${at % size}`, at);
    const subscriptions = grouping === "together" ? [topics] : topics.map((topic) => [topic]);
    const round: Round = {
      play: "catchUp",
      protocol: "custom",
      url: server.url,
      subscriptions,
      events,
    };
    // The client adds one topic, to open its socket.
    return playOnPlant(client, server, round, "subscribe", size + 1);
  };

export const queuedWrites: Load = async (client, writes) => {
  const server = await PlantServer.start();
  return playOnPlant(client, server, { play: "writes", url: server.url, writes }, "write", writes);
};
