import assert from "node:assert/strict";
import { connect, RestitchError } from "restitch/nostr";
import { forgeries, signedEvent, signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { Author, nowSeconds } from "../../../testkit/servers/nostr/events.ts";
import { eventually, NOTES, outage, severalRetries, suite, test } from "./world.ts";

const naming = (field: string) => (error: unknown) => {
  assert.ok(error instanceof RestitchError, `${field}: ${error}`);
  assert.deepEqual([error.code, error.field], ["invalid-argument", field]);
  assert.ok(error.message.includes(field), error.message);
  return true;
};

suite("bad frames", () => {
  test("malformed, binary, unknown and deep frames are reported and stop nothing", async (world) => {
    const { relay, client, seen, publish, published } = await world.live();
    const deep = "[".repeat(50_000) + "]".repeat(50_000);
    const frames = ["", "{", "null", "[]", '["WHAT"]', '["EVENT"]', new Uint8Array([255, 0]), deep];
    frames.forEach((frame) => relay.sendRaw(frame));
    publish(signedEvents(3));
    await seen.hasExactly(published);
    await severalRetries();
    assert.equal(client.stats().badFrames, frames.length);
    assert.ok(world.errorCodes.includes("bad-frame"));
    assert.equal(relay.connections, 1);
  });

  test("forgeries are counted, and neither shadow an event nor move the cursor", async (world) => {
    const { relay, proxy, client, seen, publish, published } = await world.live();
    const real = signedEvent();
    const ahead = signedEvent({ created_at: nowSeconds() + 86_400 });
    for (const forged of [real, ahead].flatMap(forgeries)) {
      relay.sendRaw(JSON.stringify(["EVENT", relay.subscriptions[0]?.id, forged]));
    }
    await eventually(() => client.stats().badEvents === 4);
    await outage(proxy, () => publish([real]));
    await seen.hasExactly(published);
    assert.deepEqual(seen.events.at(-1)?.event, real);
    assert.ok(world.errorCodes.includes("bad-event"));
  });

  test("a stored event over 4 MiB is refused without a reconnect loop", async (world) => {
    const { relay, proxy, seen, publish, published } = await world.live();
    const huge = signedEvent({ content: "x".repeat(4 << 20) });
    relay.publish(huge);
    await eventually(() => world.errorCodes.includes("frame-too-large"));
    await outage(proxy, () => publish(signedEvents(5)));
    await seen.received(published);
    await seen.caughtUp(2);
    await severalRetries();
    assert.equal(seen.events.length, published.length);
    assert.equal(relay.connections, 2);
  });
});

suite("arguments", () => {
  test("a wrong URL or option rejects with its field", async (world) => {
    const relays = [(await world.relay()).relay.url];
    const cases: [field: string, options: unknown][] = [
      ["options", null],
      ["relays", { relays: 7 }],
      ["relays[1]", { relays: [...relays, "127.0.0.1"] }],
      ["relays[0]", { relays: ["ftp://127.0.0.1"] }],
      ["retry.initialDelayMs", { relays, retry: { initialDelayMs: -1 } }],
      ["retry.multiplier", { relays, retry: { multiplier: NaN } }],
      ["retry.maxDelay", { relays, retry: { maxDelay: 5 } }],
      ["buffer.maxItems", { relays, buffer: { maxItems: "many" } }],
      ["resume.backdating", { relays, resume: { backdating: "sometimes" } }],
      ["verify", { relays, verify: "no" }],
      ["signer", { relays, signer: {} }],
      ["signer", { relays, repair: { source: "buzz" } }],
      ["onError", { relays, onError: 1 }],
    ];
    for (const [field, options] of cases) {
      await assert.rejects(connect(options as never), naming(field));
    }
  });

  test("a wrong filter throws with its field, and the client carries on", async (world) => {
    const { client, seen, publish, published } = await world.live();
    const cases: [field: string, filters: unknown][] = [
      ["filters", undefined],
      ["filters", Promise.resolve(NOTES)],
      ["filters.kind", new Map([["kind", 1]])],
      ["filters[0].#t[0]", [{ "#t": ["😀".slice(1)] }]],
      ["filters[1]", [NOTES, 7]],
      ["filters[0].kinds[0]", [{ kinds: ["one"] }]],
      ["filters[0].authors[0]", [{ authors: ["npub1abc"] }]],
      ["filters[0].since", [{ since: Date.now() }]],
      ["filters[0].limit", [{ limit: -1 }]],
      ["filters[0].kind", [{ kind: 1 }]],
    ];
    for (const [field, filters] of cases) {
      assert.throws(() => client.subscribe(filters as never), naming(field));
      assert.throws(() => seen.sub.update(filters as never), naming(field));
      await assert.rejects(client.query(filters as never), naming(field));
    }
    publish(signedEvents(1));
    await seen.hasExactly(published);
  });

  test("an invalid date or NaN is refused with its field, wherever it stands", async (world) => {
    const { relay, client, seen } = await world.live();
    const relays = [relay.url];
    // The third is how the date libraries write an invalid date.
    for (const bad of [new Date("x"), NaN, { toJSON: () => null }, Symbol()] as never[]) {
      const filters: [field: string, filters: unknown][] = [
        ["filters.since", { since: bad }],
        ["filters[1].until", [NOTES, { until: bad }]],
        ["filters.limit", { limit: bad }],
        ["filters.search", { search: bad }],
        ["filters.#t[1]", { "#t": new Set(["a", bad]) }],
      ];
      for (const [field, filter] of filters) {
        assert.throws(() => client.subscribe(filter as never), naming(field));
        assert.throws(() => seen.sub.update(filter as never), naming(field));
        await assert.rejects(client.query(filter as never), naming(field));
      }
      for (const field of ["name", "start", "maxCatchUp", "signal"]) {
        assert.throws(() => client.subscribe(NOTES, { [field]: bad }), naming(field));
      }
      await assert.rejects(client.query(NOTES, { before: bad }), naming("before"));
      await assert.rejects(
        client.publish({ kind: 1, created_at: bad }),
        naming("event.created_at"),
      );
      await assert.rejects(client.close({ drainMs: bad }), naming("drainMs"));
      await assert.rejects(connect({ relays, retry: { seed: bad } }), naming("retry.seed"));
      await assert.rejects(connect({ relays, store: bad }), naming("store"));
    }
  });

  test("a Date in place of Unix seconds is named as the cause", async (world) => {
    const { client } = await world.live({}, { signer: new Author("dates") });
    const date = new Date() as never;
    const blamesDate = (field: string) => ({ field, message: /is a Date/ });
    assert.throws(() => client.subscribe({ since: date }), blamesDate("filters.since"));
    assert.throws(() => client.subscribe([{ until: date }]), blamesDate("filters[0].until"));
    await assert.rejects(client.query(NOTES, { before: date }), blamesDate("before"));
    const dated = client.publish({ kind: 1, created_at: date });
    await assert.rejects(dated, blamesDate("event.created_at"));
  });

  test("http, a trailing slash and upper case are spellings of one relay", async (world) => {
    const { relay } = await world.relay();
    const events = signedEvents(2);
    relay.publish(events);
    const spellings = [`${relay.httpUrl}/`, relay.url.toUpperCase(), `${relay.url}/`];
    const { seen } = await world.follow(spellings, {}, NOTES);
    await seen.hasExactly(events);
    assert.equal(seen.events[0]?.relay, relay.url);
    assert.equal(relay.connections, 1);
  });

  test("an https URL with an upper-case host is dialled as wss", async (world) => {
    const dialled: string[] = [];
    const client = await world.client("https://Relay.EXAMPLE/", {
      limits: { fetch: false },
      transport: ({ url }) => (dialled.push(url), { send() {}, close() {} }),
    });
    client.subscribe(NOTES);
    await eventually(() => dialled.length > 0);
    assert.equal(dialled[0], "wss://relay.example");
  });
});
