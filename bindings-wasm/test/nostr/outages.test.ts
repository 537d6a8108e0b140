import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { nowSeconds, signedEvent, signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { eventually, isEventFrame, NOTES, outage, QUICK_WATCHDOG } from "./world.ts";
import { recentNotes, Recorder, suite, test } from "./world.ts";

suite("outages", () => {
  test("a 1012 restart loses and repeats nothing", async (world) => {
    const { proxy, client, seen, publish, published } = await world.live();
    proxy.closeWith(1012, "restarting");
    publish(signedEvents(40));
    await seen.hasExactly(published);
    assert.equal(client.stats().reconnects, 1);
    assert.equal(seen.events.at(-1)?.source, "replay");
  });

  test("refused dials are retried, shown in the status, and repaired", async (world) => {
    const { proxy, client, seen, publish, published } = await world.live();
    await outage(proxy, async () => {
      publish(signedEvents(40));
      await eventually(() => proxy.counters.refused >= 8);
      const { state, attempt, lastError } = client.status.get();
      assert.deepEqual([state, lastError?.code], ["reconnecting", "connection-lost"]);
      assert.ok(attempt >= 7);
    });
    await seen.hasExactly(published);
    assert.equal(client.status.get().state, "connected");
  });

  test("a signal ends the backoff, and does nothing after the close", async (world) => {
    const { proxy } = await world.relay();
    proxy.refuse();
    const client = await world.client(proxy.url, { retry: { initialDelayMs: 3_600_000 } });
    await eventually(() => client.status.get().nextRetryAt);
    proxy.refuse(false);
    const wrong = { code: "invalid-argument", field: "signal" };
    assert.throws(() => client.signal("awake" as never), wrong);
    client.signal("online");
    await client.connected();
    await client.close();
    client.signal("online");
  });

  test("a second drop in mid catch-up loses nothing, and caughtUp comes last", async (world) => {
    const { proxy, seen, publish, published } = await world.live();
    await outage(proxy, () => publish(recentNotes(1200)));
    await proxy.cutAfter(700, isEventFrame);
    await seen.hasExactly(published);
    assert.deepEqual(
      seen.catchUps.map(({ after }) => after),
      [0, 1203],
    );
  });

  test("events dated 600 s back during an outage arrive", async (world) => {
    const { proxy, seen, publish, published } = await world.live();
    await outage(proxy, () => publish(signedEvents(20, { created_at: nowSeconds() - 600 })));
    await seen.hasExactly(published);
  });

  test("an event dated 10 minutes ahead hides nothing after it", async (world) => {
    const { proxy, seen, publish, published } = await world.live();
    publish([signedEvent({ created_at: nowSeconds() + 600 })]);
    await seen.received(published);
    await outage(proxy, () => publish(signedEvents(20)));
    await seen.hasExactly(published);
  });

  test("a half-open socket is replaced", async (world) => {
    const { proxy, seen, publish, published } = await world.live({}, { watchdog: QUICK_WATCHDOG });
    proxy.freeze();
    publish(signedEvents(40));
    await seen.hasExactly(published);
  });

  test("a socket that goes half-open during replay is replaced", async (world) => {
    const options = { watchdog: QUICK_WATCHDOG, repair: { timeoutMs: 600_000 } };
    const { proxy, seen, publish, published } = await world.live({ cap: 100 }, options);
    await outage(proxy, () => publish(recentNotes(300)));
    await proxy.freezeAfter(150, isEventFrame);
    await seen.hasExactly(published);
  });

  test("a slow loop with a small buffer gets every event within the bound", async (world) => {
    const { relay, proxy } = await world.relay();
    const client = await world.client(proxy.url, { buffer: { maxItems: 40 } });
    let [deepest, throttled] = [0, 0];
    client.status.subscribe(({ catchUp }) => (throttled += catchUp.throttled));
    const seen = new Recorder(client.subscribe(NOTES), () => {
      deepest = Math.max(deepest, client.stats().buffered);
      return sleep(2);
    });
    await seen.caughtUp();
    const events = recentNotes(400);
    relay.publish(events);
    await seen.hasExactly(events);
    assert.ok(throttled > 0, "the buffer never filled");
    assert.ok(deepest <= 40, `${deepest} items were buffered`);
    assert.equal(relay.connections, 1);
  });

  test("limit 20 delivers none of the older events after a reconnect", async (world) => {
    const { relay, proxy } = await world.relay();
    const history = recentNotes(300, 300);
    relay.publish(history);
    const { seen } = await world.follow(proxy.url, {}, { ...NOTES, limit: 20 });
    await seen.hasExactly(history.slice(0, 20));
    const missed = signedEvents(30);
    await outage(proxy, () => relay.publish(missed));
    await seen.hasExactly([...history.slice(0, 20), ...missed]);
  });
});
