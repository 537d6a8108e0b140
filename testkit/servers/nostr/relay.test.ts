import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { BareClient } from "../../net/bare-client.ts";
import { sharedNostrEvents, skipWithoutSharedData } from "../shared-data.ts";
import { Author, isAuthentic, signedEvent, signedEvents, type NostrEvent } from "./events.ts";
import { ScriptedRelay, type RelayOptions } from "./relay.ts";

async function setUp(t: TestContext, options: Partial<RelayOptions> = {}) {
  const relay = await ScriptedRelay.start(options);
  t.after(() => relay.close());
  return { relay, client: await BareClient.open(relay.url) };
}

async function authenticate(client: BareClient, url: string, challenge: unknown) {
  const tags = [
    ["relay", url],
    ["challenge", String(challenge)],
  ];
  client.send(["AUTH", signedEvent({ kind: 22242, tags })]);
  return (await client.next()).slice(2);
}

test("quick signatures verify, for keys of either parity", () => {
  for (let key = 0; key < 8; key++) assert(isAuthentic(new Author(`key ${key}`).sign()));
});

test("the cap keeps the newest, until can be exclusive, and hints tell", async (t) => {
  const { relay, client } = await setUp(t, { cap: 2, hints: true });
  const events = signedEvents(4, (i) => ({ created_at: 100 + i }));
  relay.publish(events);
  client.send(["REQ", "a", { until: 102, limit: 10 }]);
  assert.deepEqual(await client.take(3), [
    ["EVENT", "a", events[2]],
    ["EVENT", "a", events[1]],
    ["EOSE", "a", ["more"]],
  ]);
  relay.options.until = "exclusive";
  client.send(["REQ", "a", { until: 101 }]);
  assert.deepEqual(await client.take(2), [
    ["EVENT", "a", events[0]],
    ["EOSE", "a", ["finish"]],
  ]);
  assert.equal(relay.log.storedEventsSent, 3);
});

test("only the newest replaceable event is kept, and it survives a restart", async (t) => {
  const { relay, client } = await setUp(t);
  const [older, newer] = signedEvents(2, (i) => ({ kind: 0, created_at: i + 1 }));
  for (const event of [older, newer, signedEvent({ kind: 20001 })]) client.send(["EVENT", event]);
  client.send(["EVENT", { ...newer, content: "altered" }]);
  assert.deepEqual(
    (await client.take(4)).map((ok) => ok[2]),
    [true, true, true, false],
  );
  await relay.restart(1012);
  assert.equal(await client.closed, 1012);
  assert.deepEqual(relay.store.query({}).events, [newer]);
});

test("live frames can be lost or preceded by forgeries", async (t) => {
  const [lost, kept] = [signedEvent(), signedEvent()];
  const { relay, client } = await setUp(t, {
    forgeFirst: true,
    dropLive: (event) => event === lost,
  });
  client.send(["REQ", "a", {}]);
  assert.deepEqual(await client.next(), ["EOSE", "a"]);
  relay.publish([lost, kept]);
  const copies = (await client.take(3)).map((frame) => frame[2] as NostrEvent);
  assert(copies.every((copy) => copy.id === kept.id));
  assert.deepEqual(copies.map(isAuthentic), [false, false, true]);
});

test("limits on subscriptions and on frames refuse and count", async (t) => {
  const { relay, client } = await setUp(t, {
    subscriptionLimit: { max: 1, reply: "NOTICE" },
    rateLimit: { frames: 2, windowMs: 60_000 },
  });
  for (const id of ["a", "b", "c"]) client.send(["REQ", id, {}]);
  assert.deepEqual(await client.take(3), [
    ["EOSE", "a"],
    ["NOTICE", "rejected: too many subscriptions"],
    ["CLOSED", "c", "rate-limited: quota exceeded; retry in 60s"],
  ]);
  assert.deepEqual([relay.log.subscriptionLimitTrips, relay.log.rateLimitTrips], [1, 1]);
});

test("a parked request is answered after a correct AUTH", async (t) => {
  const { relay, client } = await setUp(t, { auth: "park" });
  const [, challenge] = await client.next();
  client.send(["REQ", "a", {}]);
  assert.deepEqual(await authenticate(client, relay.url, "x"), [false, "invalid: wrong challenge"]);
  assert.deepEqual(await authenticate(client, relay.url, challenge), [true, ""]);
  assert.deepEqual(await client.next(), ["EOSE", "a"]);
});

test("a relay that refuses every key closes requests, then the socket", async (t) => {
  const { relay, client } = await setUp(t, { auth: "refuse", authDeadlineMs: 1000 });
  const [, challenge] = await client.next();
  client.send(["REQ", "a", {}]);
  assert.deepEqual(await client.next(), ["CLOSED", "a", "auth-required: not authenticated"]);
  assert.match(String((await authenticate(client, relay.url, challenge))[1]), /^restricted:/);
  assert.equal(await client.closed, 1008);
});

test("the NIP-11 document is optional", async (t) => {
  const { relay } = await setUp(t);
  const ask = () => fetch(relay.httpUrl, { headers: { accept: "application/nostr+json" } });
  assert.equal((await ask()).status, 404);
  relay.options.info = { supported_nips: [1] };
  assert.deepEqual(await (await ask()).json(), { supported_nips: [1] });
});

test("the sample events load and are stored", { skip: skipWithoutSharedData }, async (t) => {
  const { relay } = await setUp(t);
  relay.publish(sharedNostrEvents());
  assert.equal(relay.store.query({ kinds: [1] }).events.length, 76);
});
