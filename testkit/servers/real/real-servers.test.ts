import assert from "node:assert/strict";
import { test } from "node:test";
import { BareClient } from "../../net/bare-client.ts";
import { nowSeconds, signedEvent, signedEvents, type NostrEvent } from "../nostr/events.ts";
import { startKhatru } from "./khatru.ts";
import { startNostrRsRelay } from "./nostr-rs-relay.ts";
import { startNtfy, type NtfyMessage } from "./ntfy.ts";
import { startPythonRelay } from "./python-relay.ts";
import { startRustNostr } from "./rust-nostr.ts";

const TWO_YEARS = 2 * 365 * 86_400;

const startKhatruOnSqlite = () => startKhatru("sqlite");
const startKhatruOnBadger = () => startKhatru("badger");

for (const start of [
  startRustNostr,
  startNostrRsRelay,
  startPythonRelay,
  startKhatruOnSqlite,
  startKhatruOnBadger,
]) {
  test(`${start.name} takes a burst of old events and keeps them across a restart`, async (t) => {
    const relay = await start();
    t.after(() => relay.stop());
    const events = signedEvents(120, (i) => ({ created_at: nowSeconds() - TWO_YEARS - 10 * i }));
    await relay.publish(events);
    await assert.rejects(relay.publish({ ...signedEvent(), content: "altered" }), /refused/);

    const before = await BareClient.open(relay.url);
    await relay.restart();
    assert.equal(await before.closed, 1006);
    const after = await BareClient.open(relay.url);
    // Two pages, because khatru on SQLite gives at most 100.
    const middle = events[60]!.created_at + 5;
    const stored: NostrEvent[] = [];
    for (const [id, half] of Object.entries({ a: { since: middle }, b: { until: middle } })) {
      after.send(["REQ", id, { kinds: [1], limit: 100, ...half }]);
      const page = await after.take(61);
      assert.equal(page.pop()?.[0], "EOSE");
      stored.push(...page.map((frame) => frame[2] as NostrEvent));
    }
    assert.deepEqual(stored, events);
  });
}

test("rust-nostr caps replies, speaks NIP-77 and can demand AUTH", async (t) => {
  const relay = await startRustNostr({ cap: 2, auth: "read" });
  t.after(() => relay.stop());
  const events = signedEvents(3);
  await relay.publish(events);
  const client = await BareClient.open(relay.url);
  client.send(["REQ", "a", { limit: 10 }]);
  const [, challenge] = await client.next();
  assert.match(String((await client.next())[2]), /^auth-required:/);

  const tags = Object.entries({ relay: relay.url, challenge: String(challenge) });
  client.send(["AUTH", signedEvent({ kind: 22242, tags })]);
  client.send(["REQ", "a", { limit: 10 }]);
  const types = (await client.take(4)).map(([type]) => type);
  assert.deepEqual(types, ["OK", "EVENT", "EVENT", "EOSE"]);

  // One unbounded range with an empty id list, which asks for every id.
  client.send(["NEG-OPEN", "n", {}, "6100000200"]);
  const [, , reply] = await client.next();
  for (const { id } of events) assert(String(reply).includes(id));
});

test("ntfy resumes after a message id across a restart", async (t) => {
  const ntfy = await startNtfy();
  t.after(() => ntfy.stop());
  const seen = await ntfy.publish("alerts", "seen");
  await ntfy.publish("alerts", "missed");
  await ntfy.restart();
  await ntfy.publish("alerts", "later");
  const client = await BareClient.open(`${ntfy.url}/alerts/ws?since=${seen.id}`);
  const frames = (await client.take<NtfyMessage>(3)).map((frame) => frame.message ?? frame.event);
  assert.deepEqual(frames, ["open", "missed", "later"]);
});
