// The servers that fixtures/released/ was written against. Their events and URLs must not change.
import type { TestContext } from "node:test";
import type { DialTarget, RestitchError, Store } from "restitch";
import * as custom from "restitch/custom";
import * as jetstream from "restitch/jetstream";
import * as nostr from "restitch/nostr";
import type { JetstreamEvent } from "../../../testkit/servers/jetstream/event-log.ts";
import { ScriptedJetstream, type Wire } from "../../../testkit/servers/jetstream/server.ts";
import { sha256Hex, signedEvent } from "../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import { PlantServer } from "../../../testkit/servers/plant/server.ts";
import { PLANT } from "../custom/setup.ts";
import { CursorServer } from "./released-cursor-server.ts";
import { WRITTEN } from "./released-fixtures.ts";
import { open, range } from "./support/harness.ts";

export type Item = nostr.NostrItem | jetstream.JetstreamItem | custom.CustomItem;
export type EventItem = Extract<Item, { type: "event" }>;

interface Options {
  name?: string;
  ack?: "manual" | "onNext";
  journal?: boolean;
  start?: string;
}

/** A server whose events are numbered from 0, and a client of it. */
export interface Feed {
  publishBelow(end: number): void;
  subscribe(options: Options): AsyncIterable<Item> & { replay(): AsyncIterable<Item> };
  indexOf(item: EventItem): number;
  client: { close(options: { drainMs: number }): Promise<void>; problems: RestitchError[] };
}

/** With `overlap`, more old events come again: from another instance, or an inclusive cursor. */
export type OpenFeed = (t: TestContext, store: Store, overlap?: boolean) => Promise<Feed>;

const dialling = (server: { url: string }) => (target: DialTarget) =>
  new WebSocket(server.url + new URL(target.url).search);

export const note = (index: number, created_at = WRITTEN) =>
  signedEvent({ content: String(index), created_at });

export async function nostrWorld(t: TestContext, store: Store) {
  const relay = await ScriptedRelay.start({ cap: 10 });
  const client = await open(t, nostr.connect, {
    relays: "wss://relay.example",
    limits: { fetch: false },
    transport: dialling(relay),
    store,
  });
  t.after(() => relay.close());
  return { relay, client };
}

export async function plantWorld(t: TestContext, store: Store) {
  const plant = await PlantServer.start();
  const options = {
    url: "wss://plant.example",
    protocol: PLANT,
    transport: dialling(plant),
    store,
  };
  const client = await open(t, custom.connect, options);
  t.after(() => plant.close());
  return { plant, client };
}

function nostrFeed(filter: nostr.Filter, dateOf: (index: number) => number) {
  return async (t: TestContext, store: Store) => {
    const { relay, client } = await nostrWorld(t, store);
    let length = 0;
    const feed: Feed = {
      client,
      publishBelow(end) {
        relay.publish(range(length, end).map((index) => note(index, dateOf(index))));
        length = end;
      },
      subscribe: (options) => client.subscribe(filter, options),
      indexOf: (item) => Number((item.event as nostr.NostrEvent).content),
    };
    return { ...feed, relay };
  };
}

// Events 4 and 5 share a second, so a stop falls within one.
const inPairs = (index: number) => WRITTEN - 10 + Math.floor(index / 2);
/** Far enough apart that the usual rereading of the last minutes cannot hide a forgotten hole. */
export const halfHourly = (index: number) => WRITTEN + (index - 5) * 1800;

export const NOSTR_FEEDS = {
  nostr: nostrFeed({ kinds: [1] }, inPairs),
  "nostr with a limit": nostrFeed({ kinds: [1], limit: 3 }, (index) => WRITTEN - 30 + index),
  "nostr over hours": nostrFeed({ kinds: [1] }, halfHourly),
};

type Kind = JetstreamEvent["kind"];
const FIRST_US = (WRITTEN - 10) * 1e6;
const STEP_US = 100_000;

function jetstreamEvent(index: number, kind: Kind): JetstreamEvent {
  const did = `did:plc:${"a".repeat(24)}`;
  const time_us = FIRST_US + index * STEP_US;
  const rev = String(index).padStart(13, "2");
  const collection = "app.bsky.feed.post";
  const common = { did, seq: 700 + index, time: new Date(time_us / 1000).toISOString() };
  const bodies = {
    commit: { rev, operation: "create", collection, rkey: rev, record: { index }, cid: "bafyreia" },
    identity: { ...common, handle: `name${index}.example` },
    account: { ...common, active: index % 2 === 0 },
    sync: { ...common, rev },
  };
  return { did, time_us, kind, [kind]: bodies[kind] };
}

/** Every kind of the wire takes its turn, and event 4 is of the kind `last`. */
function jetstreamFeed(wire: Wire, kinds: Kind[], last: Kind): OpenFeed {
  const kindOf = (index: number) =>
    kinds[(kinds.indexOf(last) + index + 4 * (kinds.length - 1)) % kinds.length]!;
  return async (t, store, overlap) => {
    const server = await ScriptedJetstream.start({ wire, firstSeq: overlap ? 5000 : 1 });
    const urls = overlap ? "wss://other.example" : "wss://jetstream.example";
    const client = await open(t, jetstream.connect, {
      urls,
      wire,
      transport: dialling(server),
      store,
    });
    t.after(() => server.close());
    return {
      client,
      publishBelow(end) {
        const indexes = range(server.events.length, end);
        server.events.append(indexes.map((index) => jetstreamEvent(index, kindOf(index))));
      },
      subscribe: (options) => client.subscribe({ cursor: FIRST_US }, options),
      indexOf: (item) => ((item.event as { time_us: number }).time_us - FIRST_US) / STEP_US,
    };
  };
}

const KINDS: [Wire, Kind[]][] = [
  ["legacy", ["commit", "identity", "account"]],
  ["v2", ["commit", "identity", "account", "sync"]],
];

const CURSORS = {
  sequence: (index: number) => index + 1,
  number: (index: number) => 100 + 7 * index,
  time: (index: number) => inPairs(index) * 1000,
  opaque: (index: number) => sha256Hex(String(index)).slice(0, 8),
};

function customFeed(type: keyof typeof CURSORS, id: "id" | undefined): OpenFeed {
  const protocol: custom.ProtocolDescription = {
    subscribe: { send: { id: "{id}", topic: "{topic}", since: "{cursor}" }, head: "head" },
    replyId: "replyTo",
    event: { when: { type: "update" }, topic: "topic", id, cursor: "at", data: "value" },
    catchUp: "cursor",
    cursor: type === "time" ? { type, unit: "ms" } : { type },
  };
  return async (t, store, overlap = false) => {
    const server = await CursorServer.start(CURSORS[type]);
    server.inclusive = overlap;
    const url = "wss://api.example";
    const client = await open(t, custom.connect, {
      url,
      protocol,
      transport: dialling(server),
      store,
    });
    t.after(() => server.close());
    return {
      client,
      publishBelow: (end) => server.publishBelow(end),
      subscribe: (options) => client.subscribe("line", { cursor: CURSORS[type](-1), ...options }),
      indexOf: (item) => Number(item.event),
    };
  };
}

/** The feeds that deliver in order. */
export const ORDERED_FEEDS: Record<string, OpenFeed> = Object.fromEntries([
  ...KINDS.flatMap(([wire, kinds]) =>
    kinds.map((last) => [`jetstream ${wire} up to ${last}`, jetstreamFeed(wire, kinds, last)]),
  ),
  ...(Object.keys(CURSORS) as (keyof typeof CURSORS)[]).flatMap((type) => [
    [`custom ${type} with ids`, customFeed(type, "id")],
    [`custom ${type} without ids`, customFeed(type, undefined)],
  ]),
]);

export const FEEDS: Record<string, OpenFeed> = { ...NOSTR_FEEDS, ...ORDERED_FEEDS };
