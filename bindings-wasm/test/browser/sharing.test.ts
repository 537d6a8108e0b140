// `tabs: "share"`: one set of sockets, which no closed or frozen tab takes with it.

import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { numberOf, SET_UPS } from "../../../testkit/matrix/set-ups.ts";
import { FaultProxy } from "../../../testkit/net/fault-proxy.ts";
import { ScriptedJetstream } from "../../../testkit/servers/jetstream/server.ts";
import { Author, signedEvent, signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import type { Preset } from "../../../testkit/servers/presets/preset-server.ts";
import { startServer } from "../../../testkit/servers/presets/start.ts";
import type { Got } from "./pages/tab.ts";
import { startChromium, until } from "./support/chromium.ts";
import { serveTabs, type Tab } from "./support/tabs.ts";

// The presets' real servers know nothing of CORS.
const tabsOf = await serveTabs(await startChromium("--disable-web-security"));
const NOTES = { kinds: [1] };
const content = ({ event }: Got) => (event as { content: string }).content;

interface Wire {
  open(): Promise<Tab>;
  publish(n: number): unknown;
  read(item: Got): number;
  sockets(): number;
  /** Whether the server has one reader, on a wire where one socket may carry several. */
  hasOneRequest?(): Promise<boolean> | boolean;
  inOrder?: boolean;
  /** Under one name, another tab may have had an event first. */
  mayFlag?: boolean;
}

async function relayFor(t: TestContext, options = {}) {
  const relay = await ScriptedRelay.start(options);
  t.after(() => relay.close());
  return { relay, open: tabsOf(t, "nostr", { relays: relay.url, tabs: "share" }) };
}

const subscribing = (open: () => Promise<Tab>, filter: unknown, options?: object) => async () => {
  const tab = await open();
  await tab.listen(filter, options);
  return tab;
};

async function listening(open: () => Promise<Tab>, filter: unknown): Promise<Tab> {
  const tab = await subscribing(open, filter)();
  await tab.caughtUp();
  return tab;
}

async function nostrWire(t: TestContext, options?: object): Promise<Wire> {
  const { relay, open } = await relayFor(t);
  return {
    open: subscribing(open, NOTES, options),
    publish: (n) => relay.publish(signedEvent({ content: String(n) })),
    read: (item) => Number(content(item)),
    sockets: () => relay.openConnections,
    hasOneRequest: () => relay.subscriptions.length === 1,
    inOrder: false,
    mayFlag: !!options,
  };
}

async function jetstreamWire(t: TestContext): Promise<Wire> {
  const server = await ScriptedJetstream.start();
  t.after(() => server.close());
  return {
    open: subscribing(tabsOf(t, "jetstream", { urls: server.url, tabs: "share" }), {}),
    publish: () => server.events.generate(1),
    read: ({ event }) => Number((event as { commit: { rkey: string } }).commit.rkey) + 1,
    sockets: () => server.openConnections,
  };
}

async function presetWire(t: TestContext, preset: Preset): Promise<Wire> {
  const server = await startServer(preset);
  const proxy = await FaultProxy.start(server.url);
  t.after(() => Promise.all([proxy.close(), server.stop()]));
  const open = tabsOf(t, "custom", { ...SET_UPS[preset].options(proxy.origin), tabs: "share" });
  return {
    open: subscribing(open, "tick", { values: SET_UPS[preset].values?.("tick") }),
    publish: (n) => server.publish("tick", n),
    read: ({ event }) => numberOf(event),
    // A browser keeps idle HTTP connections, so for an event stream only the server's count tells.
    sockets: () => (preset === "sse" ? 1 : proxy.openConnections),
    hasOneRequest: async () => (await server.listeners("tick")) === 1,
  };
}

const WIRES: Record<string, (t: TestContext) => Promise<Wire>> = {
  Nostr: nostrWire,
  "Nostr under one name": (t) => nostrWire(t, { name: "notes" }),
  Jetstream: jetstreamWire,
  SSE: (t) => presetWire(t, "sse"),

  "graphql-ws": (t) => presetWire(t, "graphqlWs"),
};

for (const [name, start] of Object.entries(WIRES)) {
  test(`${name}: three tabs keep one socket and every event as the oldest closes and the next freezes`, async (t) => {
    const wire = await start(t);
    const [oldest, next, last] = [await wire.open(), await wire.open(), await wire.open()];
    await Promise.all([oldest, next, last].map((tab) => tab.caughtUp()));
    const published: number[] = [];
    let isStreaming = true;
    const stream = (async () => {
      for (; isStreaming; await sleep(20)) await wire.publish(published.push(published.length + 1));
    })();
    t.after(() => void (isStreaming = false));
    const goesOnWithOneSocket = async (...tabs: Tab[]) => {
      const due = published.length + 5;
      for (const tab of tabs) await until(async () => (await tab.got("event")).length >= due);
      await until(async () => wire.sockets() === 1 && ((await wire.hasOneRequest?.()) ?? true));
    };

    await goesOnWithOneSocket(oldest, next, last);
    await oldest.page.close();
    await goesOnWithOneSocket(next, last);
    const thaw = await next.freeze();
    await goesOnWithOneSocket(last);
    await thaw();
    await goesOnWithOneSocket(next, last);

    isStreaming = false;
    await stream;
    for (const tab of [next, last]) {
      await tab.expect(published, wire.read, wire);
    }
  });
}

test("a late tab gets its first load, and has its own filter, query and status", async (t) => {
  const { relay, open } = await relayFor(t);
  relay.publish([signedEvent({ content: "note" }), signedEvent({ content: "like", kind: 7 })]);
  const [early, late] = [await listening(open, NOTES), await listening(open, NOTES)];
  await late.page.evaluate(() => (page.sub.update({ kinds: [1, 7] }), page.sub.caughtUp()));
  await early.expect(["note"], content);
  await late.expect(["note", "like"], content);
  const seen = await late.page.evaluate(async () => [
    (await page.client.query({ kinds: [7] })).events.length,
    page.client.status.get().state,
    await Promise.try(() => page.client.subscribe({ kinds: "one" as never })).catch(
      (error) => error.field,
    ),
  ]);
  assert.deepEqual(seen, [1, "connected", "filters.kinds"]);
  await until(() => late.page.evaluate(() => page.sub.status.get().servers[0].phase === "live"));
  assert.equal(relay.connections, 1);
});

test("a frozen tab with a small buffer holds nobody back, and catches up", async (t) => {
  const server = await ScriptedJetstream.start();
  t.after(() => server.close());
  const open = tabsOf(t, "jetstream", {
    urls: server.url,
    tabs: "share",
    buffer: { maxItems: 64 },
  });
  const [hub, sleeper] = [await listening(open, {}), await listening(open, {})];
  const index = ({ event }: Got) => Number((event as { commit: { rkey: string } }).commit.rkey);
  server.events.generate(1);
  await until(() => server.openConnections === 1);
  const thaw = await sleeper.freeze("unawares");
  server.events.generate(999);
  await hub.expect([...Array(1000).keys()], index);
  await thaw();
  await sleeper.expect([...Array(1000).keys()], index);
  await until(() => server.openConnections === 1);
});

test("a tab that pauses leaves the others connected, and its queued write goes when it resumes", async (t) => {
  const { relay, open } = await relayFor(t);
  const [pausing, other] = [await listening(open, NOTES), await listening(open, NOTES)];
  await pausing.page.evaluate(() => page.client.pause());
  const queued = signedEvent({ content: "queued" });
  const result = await pausing.page.evaluate(
    (event) => page.client.publish(event, { outbox: true }),
    queued,
  );
  relay.publish(signedEvent({ content: "missed" }));
  await other.expect(["missed"], content);
  assert.deepEqual(
    [result.queued, await pausing.got("event"), relay.log.published],
    [true, [], []],
  );

  const outcome = await pausing.page.evaluate(async () => {
    page.client.resume();
    for await (const { id, result } of page.client.results({ ack: "onNext" }))
      return [id, result?.accepted];
  });
  assert.deepEqual(outcome, [queued.id, true]);
  await pausing.expect(["missed", "queued"], content, { inOrder: false });
  assert.deepEqual([relay.log.published.length, relay.openConnections], [1, 1]);
});

test("the visible tab answers the signer and the credentials", async (t) => {
  const { relay, open } = await relayFor(t, { auth: "closed" });
  const author = new Author("user");
  const options = { signer: author.pubkey, credentials: true, user: "one" };
  const [hidden, visible] = [
    await open(options),
    await open(options, (tab) => (tab.author = author)),
  ];
  await visible.page.evaluate(() => page.client.connected());
  hidden.asked.length = 0;
  await relay.restart(1006);
  await hidden.listen(NOTES);
  await hidden.caughtUp();
  assert.deepEqual([hidden.asked, new Set(visible.asked)], [[], new Set(["credentials", "sign"])]);
  assert.deepEqual(relay.log.authenticated, [author.pubkey]);
});

test("tabs of another user or with other options have sockets of their own", async (t) => {
  const { relay, open } = await relayFor(t);
  const author = new Author("user");
  const token = (value: string) => (tab: Tab) =>
    (tab.credentials = { url: `${relay.url}/?token=${value}` });
  const steps: [sockets: number, options: object, prepare?: (tab: Tab) => unknown][] = [
    [1, { signer: true }, (tab) => (tab.author = author)],
    [1, { signer: author.pubkey }],
    [2, { signer: true }],
    [3, { signer: author.pubkey, verify: false }],
    [4, { credentials: true }, token("a")],
    [4, { credentials: true }, token("a")],
    [5, { credentials: true }, token("b")],
  ];
  const tabs = [];
  for (const [sockets, options, prepare] of steps) {
    tabs.push(await listening(() => open(options, prepare), NOTES));
    await until(() => relay.openConnections === sockets);
  }
  await tabs[1].page.evaluate(() => page.client.setSigner(undefined));
  await until(() => relay.openConnections === 6);
  relay.publish(signedEvents(1, () => ({ content: "after" })));
  await tabs[1].expect(["after"], content);
});

test("a write made while the tab with the sockets is frozen is sent once", async (t) => {
  const { relay, open } = await relayFor(t);
  const [hub, writer] = [await listening(open, NOTES), await listening(open, NOTES)];
  const thaw = await hub.freeze("unawares");
  const event = signedEvent({ content: "mine" });
  const result = await writer.page.evaluate(
    (event) => page.client.publish(event, { outbox: true, wait: true }),
    event,
  );
  await thaw();
  await hub.expect(["mine"], content);
  assert.deepEqual([result.accepted, relay.log.published.length], [true, 1]);
});
