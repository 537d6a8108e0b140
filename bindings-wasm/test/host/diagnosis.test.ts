import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import type { LogEntry, Observable, SubscriptionStatus } from "restitch";
import * as custom from "restitch/custom";
import * as jetstream from "restitch/jetstream";
import { connect, memoryStore } from "restitch/nostr";
import { WebSocketServer } from "ws";
import { ScriptedJetstream } from "../../../testkit/servers/jetstream/server.ts";
import { signedEvent } from "../../../testkit/servers/nostr/events.ts";
import { type RelayOptions, ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import { open, Tape, until } from "../store/support/harness.ts";

const NOTES = { kinds: [1] };

async function startRelay(t: TestContext, options?: Partial<RelayOptions>) {
  const relay = await ScriptedRelay.start(options);
  t.after(() => relay.close());
  return relay;
}

const brief = ({ phase, waitingFor, lastError }: Omit<SubscriptionStatus, "servers">) =>
  [phase, waitingFor, lastError?.code].filter(Boolean).join(" ");

/** What a listener is told, so that a change which nothing announces fails the test. */
async function isTold(status: Observable<SubscriptionStatus>, ...servers: string[]) {
  let told: string[] = [];
  const stop = status.subscribe(({ servers }) => (told = servers.map(brief)));
  await until(() => String(told) === String(servers)).catch(() => {});
  stop();
  assert.deepEqual(told, servers);
}

test("the status tells a dead, a silent and a refusing relay and an open prompt from a healthy one", async (t) => {
  const relays = [
    await startRelay(t),
    await startRelay(t, { intercept: () => "ignore" }),
    await startRelay(t, { intercept: () => ({ closed: "blocked: not for you" }) }),
    await startRelay(t, { auth: "closed" }),
    await startRelay(t),
  ];
  await relays[0].close();
  const signer = { signEvent: () => new Promise<never>(() => {}) };
  const sub = (await open(t, connect, { relays: relays.map(({ url }) => url), signer })).subscribe(
    NOTES,
  );
  new Tape(sub);
  const states = [
    "connecting dial connection-lost",
    "subscribing answer",
    "failed refused",
    "subscribing auth",
    "live",
  ];
  await isTold(sub.status, ...states);
  assert.deepEqual(
    sub.status.get().servers.map(({ url }) => url),
    relays.map(({ url }) => url),
  );
  assert.equal(sub.status.get(), sub.status.get());
  assert.equal(brief(sub.status.get()), "live");
});

test("the status names a lock, a slot, the consumer, a pause and the close", async (t) => {
  const relay = await startRelay(t);
  const granted = Promise.withResolvers<() => void>();
  const store = { ...memoryStore(), lock: () => granted.promise };
  const limits = { maxFrames: 4, frameWindowMs: 600_000 };
  const client = await open(t, connect, {
    relays: relay.url,
    store,
    limits,
    repair: { reconcile: false },
  });
  const sub = client.subscribe(NOTES, { name: "notes", ack: "onNext" });
  await isTold(sub.status, "opening lock");
  granted.resolve(() => {});
  await isTold(sub.status, "live consumer");
  new Tape(sub);
  await isTold(sub.status, "live");
  for (const kind of [2, 3, 4]) client.publish(signedEvent({ kind })).catch(() => {});
  await isTold(client.subscribe({ kinds: [7] }).status, "subscribing slot");
  await client.pause();
  await isTold(sub.status, "paused");
  const closing = isTold(sub.status, "closed");
  await client.close();
  await closing;
});

test("a failure stays in the status after the loop has closed the subscription", async (t) => {
  const relay = await startRelay(t, { intercept: () => ({ closed: "blocked: not for you" }) });
  const sub = (await open(t, connect, { relays: relay.url })).subscribe(NOTES);
  assert.equal((await new Tape(sub).ended)?.code, "refused");
  await isTold(sub.status, "failed refused");
});

test("a Jetstream subscription shows a full buffer, and logs its cursor and a gap", async (t) => {
  const server = await ScriptedJetstream.start();
  t.after(() => server.close());
  const startUs = (Date.now() - 600_000) * 1000;
  server.events.generate(50, { startUs });
  const entries: LogEntry[] = [];
  const log = (entry: LogEntry) => void entries.push(entry);
  const client = await open(t, jetstream.connect, {
    urls: server.url,
    buffer: { maxItems: 8 },
    log,
  });
  await isTold(client.subscribe({ cursor: startUs }).status, "catchingUp consumer");
  assert.equal(entries.find(({ type }) => type === "request")?.id, String(startUs));
  await new Tape(
    client.subscribe({ cursor: startUs }, { name: "late", ack: "onNext", maxCatchUp: 1000 }),
  ).take(1, "gap");
  const { subscription, gap } = entries.find(({ type }) => type === "gap")!;
  assert.deepEqual([subscription, gap?.reason], ["late", "maxCatchUp"]);
});

test("the log tells of dials, requests, pages and commits, and of no event's content", async (t) => {
  const relay = await startRelay(t);
  relay.publish(signedEvent({ content: "stored words" }));
  const entries: LogEntry[] = [];
  const client = await open(t, connect, {
    relays: relay.url,
    log: (entry) => void entries.push(entry),
  });
  await new Tape(client.subscribe(NOTES, { name: "notes", ack: "onNext" })).take(1, "caughtUp");
  await client.publish(signedEvent({ content: "sent words" }));
  await relay.restart(1012);
  await until(() => entries.some(({ type }) => type === "close"));
  const kinds = new Set(entries.map(({ type, request }) => request ?? type));
  for (const kind of ["dial", "open", "REQ", "page", "EVENT", "commit"])
    assert.ok(kinds.has(kind), kind);
  assert.equal(entries.find(({ type }) => type === "page")?.count, 1);
  assert.ok(entries.find(({ type }) => type === "close")?.error instanceof Error);
  assert.doesNotMatch(JSON.stringify(entries), /words/);
});

const TOKENS: Record<string, (url: string) => Partial<custom.CustomOptions>> = {
  "the URL": (url) => ({ url: `${url}/?access=secret%2Ftoken` }),
  "the path of a URL from credentials": (url) => ({
    credentials: () => ({ url: `${url}/feed/secret-token` }),
  }),
  "a header": () => ({ headers: { Authorization: "Bearer secret-token" } }),
  "a hello frame's value": () => ({ values: { login: "secret-token" } }),
  "what credentials gave a hello frame": () => ({
    credentials: () => ({ values: { login: "secret-token" } }),
  }),
  "a hello frame's own text": () => ({
    protocol: {
      hello: { send: { token: "secret-token" }, reply: { ok: true } },
      event: {},
      error: { when: { error: true } },
    },
  }),
};

for (const [place, options] of Object.entries(TOKENS)) {
  test(`a token in ${place} is in no log entry, status or error, though the server quotes it`, async (t) => {
    const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
    await new Promise((resolve) => server.once("listening", resolve));
    t.after(() => server.close());
    server.on("connection", (socket, { url, headers }) =>
      socket.once("message", (hello) => {
        const access = new URL(url!, "ws://a").searchParams.get("access");
        socket.send(
          JSON.stringify({ error: true, quote: [url, access, headers.authorization, `${hello}`] }),
        );
      }),
    );
    const url = `ws://127.0.0.1:${(server.address() as { port: number }).port}`;
    const entries: LogEntry[] = [];
    const client = await open(t, custom.connect, {
      url,
      protocol: {
        hello: { send: { login: "{login}" }, reply: { ok: true } },
        event: {},
        error: { when: { error: true } },
      },
      values: { login: "guest" },
      log: (entry) => void entries.push(entry),
      retry: { maxAttempts: 2, initialDelayMs: 10 },
      ...options(url),
    });
    const sub = client.subscribe();
    const thrown = await new Tape(sub).ended;
    assert.match(thrown!.message, /\[hidden\]/);
    assert.ok(entries.some(({ request }) => request === "hello"));
    const seen = [entries, client.problems, client.status.get(), sub.status.get(), thrown];
    assert.doesNotMatch(JSON.stringify(seen), /secret/);
  });
}
