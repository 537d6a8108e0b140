// One face for the kit's servers. Each event carries its index, where README.md says.

import { readFileSync } from "node:fs";
import type { ProtocolDescription } from "restitch/custom";
import { waitFor } from "../net/wait-for.ts";
import { ScriptedJetstream } from "../servers/jetstream/server.ts";
import { type NostrEvent, nowSeconds, signedEvents } from "../servers/nostr/events.ts";
import { ScriptedRelay } from "../servers/nostr/relay.ts";
import { PlantServer } from "../servers/plant/server.ts";
import { startServer } from "../servers/presets/start.ts";
import { startRustNostr } from "../servers/real/rust-nostr.ts";
import type { ConsumerLine, Protocol, SourceName } from "./types.ts";

export interface Source {
  protocol: Protocol;
  url: string;
  description?: ProtocolDescription;
  /** What follows the proxy's origin in the consumer's URL. */
  path?: string;
  token?: string;
  /** Text that only the frames of events contain. */
  eventMark: string;
  /** The very line that every language must print for an event, where that is known. */
  lineOf?(index: number): ConsumerLine;
  publish(first: number, count: number): unknown;
  restart(): Promise<void>;
  close(): Promise<void>;
}

const EVENTS_PER_SECOND = 10;

/** Dated over the last minutes, since a relay cannot page through more than its cap in a second. */
function nostrSource(relay: { url: string; publish(events: NostrEvent[]): unknown }) {
  const base = nowSeconds() - 300;
  const fields = (index: number) => ({
    content: String(index),
    created_at: base + Math.floor(index / EVENTS_PER_SECOND),
  });
  return {
    protocol: "nostr" as const,
    url: relay.url,
    eventMark: '["EVENT"',
    publish: (first: number, count: number) =>
      relay.publish(signedEvents(count, (at) => fields(first + at))),
  };
}

const lifecycleOf = (server: ScriptedRelay | ScriptedJetstream | PlantServer) => ({
  url: server.url,
  restart: () => server.restart(),
  close: () => server.close(),
});

const TOKEN = "open sesame";
const LISTEN_TIMEOUT_MS = 60_000;

async function presetSource(protocol: "sse" | "graphqlWs"): Promise<Source> {
  const server = await startServer(protocol, { token: TOKEN });
  return {
    protocol,
    url: server.url,
    token: TOKEN,
    eventMark: '"n"',
    lineOf: (index) => ({
      type: "event",
      index,
      redelivered: false,
      topic: "tick",
      cursor: String(index),
    }),
    async publish(first, count) {
      // graphql-ws does not acknowledge a subscribe, so `caughtUp` may come before the server has it.
      if (first === 0) await waitFor(() => server.listeners("tick"), LISTEN_TIMEOUT_MS);
      for (let n = first; n < first + count; n++) await server.publish("tick", n);
    },
    restart: () => server.restartEmpty(),
    close: () => server.stop(),
  };
}

export const SOURCES: Record<SourceName, (cap: number) => Promise<Source>> = {
  async nostr(cap) {
    const relay = await ScriptedRelay.start({ cap });
    return { ...nostrSource(relay), ...lifecycleOf(relay) };
  },

  async "real relay"(cap) {
    const relay = await startRustNostr({ cap });
    return { ...nostrSource(relay), restart: () => relay.restart(), close: () => relay.stop() };
  },

  async jetstream() {
    const server = await ScriptedJetstream.start();
    return {
      ...lifecycleOf(server),
      protocol: "jetstream",
      eventMark: '"commit"',
      publish: (_first, count) => server.events.generate(count, { sameTimeRun: 3 }),
    };
  },

  async custom() {
    const server = await PlantServer.start();
    return {
      ...lifecycleOf(server),
      protocol: "custom",
      description: JSON.parse(readFileSync(new URL("plant.json", import.meta.url), "utf8")),
      eventMark: '"update"',
      publish(first, count) {
        for (let index = first; index < first + count; index++) server.publish("line", index);
      },
    };
  },

  sse: async () => ({ ...(await presetSource("sse")), path: "/events" }),

  graphqlWs: () => presetSource("graphqlWs"),
};
