// node xtask/swift/stage.ts <command>...
// Runs the Swift tests beside a control server, through which they start the kit's servers and
// break the links to them. Tests/Checks/Stage.swift is the other end.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { startDoor } from "../../bindings-uniffi/test-servers/door.ts";
import { startFeed } from "../../bindings-uniffi/test-servers/feed.ts";
import { FaultProxy } from "../../testkit/net/fault-proxy.ts";
import { listen } from "../../testkit/net/listen.ts";
import { ScriptedJetstream } from "../../testkit/servers/jetstream/server.ts";
import { dictionaryOf } from "../../testkit/servers/jetstream/zstd.ts";
import type { Filter } from "../../testkit/servers/nostr/event-store.ts";
import { type EventTemplate, nowSeconds, signedEvent } from "../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../testkit/servers/nostr/relay.ts";
import { PlantServer } from "../../testkit/servers/plant/server.ts";

type Action = (argument: never) => unknown;

interface Server {
  server: { url: string; close(): unknown };
  /** Adds the event with this index. */
  add?(index: number): unknown;
  actions: Record<string, Action>;
}

const SERVERS: Record<string, (options: object) => Promise<Server>> = {
  async nostr(options) {
    const server = await ScriptedRelay.start(options);
    const base = nowSeconds() - 300;
    return {
      server,
      add: (index) =>
        server.publish(signedEvent({ content: String(index), created_at: base + index })),
      actions: {
        sign: (template: EventTemplate) => signedEvent(template),
        page: ({ filter, beforeId }: { filter: Filter; beforeId?: string }) =>
          server.store.query(filter, filter.limit, beforeId).events,
        publishText: (content: string) => server.publish(signedEvent({ content })),
        sendText: (text: string) => server.sendRaw(text),
        sendBinary: () => server.sendRaw(Uint8Array.of(1, 2, 3)),
        say: ({ content, room }: { content: string; room: string }) =>
          server.publish(signedEvent({ kind: 9, content, tags: [["h", room]] })),
        refuseRequests: (closed: string) => void (server.options.intercept = () => ({ closed })),
        stored: () => server.store.query({}, 1000).events.map(({ content }) => content),
        httpReads: () => server.query.reads.length,
        filters: () => server.subscriptions.flatMap(({ filters }) => filters),
      },
    };
  },

  async jetstream(options) {
    const server = await ScriptedJetstream.start(options);
    const actions = {
      compress: () => void (server.options.dictionary = dictionaryOf("v2", 100_001)),
      isCompressed: () => !!server.requests.at(-1)?.dictionary,
      publishLarge: (textLength: number) => server.events.generate(1, { textLength }),
      publishMany: ({ count, textLength }: { count: number; textLength: number }) =>
        void server.events.generate(count, { textLength }),
    };
    return { server, add: () => server.events.generate(1, { dids: 3 }), actions };
  },

  async door(options) {
    const server = await startDoor(options);
    return { server, actions: { visits: () => server.visits } };
  },

  async feed() {
    const server = await startFeed();
    const actions = { seen: () => server.seen, httpUrl: () => server.url.replace("ws:", "http:") };
    return { server, actions };
  },

  async plant(options) {
    const server = await PlantServer.start(options);
    return {
      server,
      add: (index) => server.publish("line", index),
      actions: {
        token: () => server.issueToken().token,
        forbid: (refused: string) => void (server.options.forbid = (topic) => topic === refused),
        dropLive: (seqs: number[]) =>
          void (server.options.dropLive = ({ seq }) => seqs.includes(Number(seq))),
        page: async (query: Record<string, string>) => {
          const reply = await fetch(`${server.httpUrl}/history?${new URLSearchParams(query)}`);
          return ((await reply.json()) as { updates: unknown[] }).updates;
        },
        written: () => server.commands.filter(({ op }) => op === "write").map(({ value }) => value),
      },
    };
  },
};

/** What each stage can do, by its URL. */
const stages = new Map<string, Record<string, Action>>();

async function open({ kind, options }: { kind: string; options: object }): Promise<string> {
  const { server, add, actions } = await SERVERS[kind]!(options);
  const proxy = await FaultProxy.start(server.url);
  let published = 0;
  stages.set(proxy.url, {
    ...actions,
    publish(count: number) {
      for (const end = published + count; published < end; published++) add?.(published);
    },
    cut: () => proxy.cut(),
    freeze: () => proxy.freeze(),
    refuse: (on: boolean) => proxy.refuse(on),
    closeWith: (code: number) => proxy.closeWith(code, "asked to"),
    sockets: () => ({ opened: proxy.counters.upgrades, open: proxy.openConnections }),
    close: () => Promise.all([proxy.close(), server.close()]),
  });
  return proxy.url;
}

const control = createServer(async (request, response) => {
  // So that the tests of leaks meet no idle connection of their own.
  response.setHeader("connection", "close");
  try {
    const asked = (await json(request)) as { stage?: string; action: string; argument: never };
    const act = asked.stage ? stages.get(asked.stage)![asked.action]! : open;
    response.end(JSON.stringify((await act(asked.argument)) ?? null));
  } catch (error) {
    response.writeHead(500).end(String(error));
  }
});

const [program = "", ...args] = process.argv.slice(2);
const env = { ...process.env, RESTITCH_STAGE: `http://127.0.0.1:${await listen(control)}` };
const [code, signal] = await once(spawn(program, args, { stdio: "inherit", env }), "exit");
if (signal) console.error(`The Swift tests ended with ${signal}.`);
process.exit(code ?? 1);
