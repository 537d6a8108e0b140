// Servers that are wrong, endless or too fast.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { sse } from "restitch/protocols";
import { range, Tape, until } from "../store/support/harness.ts";
import { remoteServers } from "../store/support/remote.ts";
import { hungUp, openStream, type Raw, requests, story, write } from "./raw.ts";
import { wasmBytes } from "./wasm-memory.ts";

const servers = remoteServers();
const MIB = 1 << 20;

/** Waits until the server can write no more, and returns how many parts it has written. */
async function heldBackAt(raw: Raw): Promise<number> {
  for (let before = 0; ; await sleep(500)) {
    const poured = await raw.do((s) => s.poured);
    if (poured > 0 && poured === before) return poured;
    before = poured;
  }
}

test("an endless line is a gap long before it ends, and is not kept", async (t) => {
  const raw = await servers.raw(t);
  const client = await openStream(t, raw);
  const tape = new Tape(client.subscribe());
  const pourMib = (count: number) =>
    raw.do((s, last) => s.pour(s.responses[0]!, [1, last], () => "x".repeat(1 << 20)), count);
  await write(raw, 0, "id: 1\ndata: 1\n\nid: 2\ndata: ");
  await pourMib(5);
  await tape.take(1, "gap");
  assert.deepEqual(
    client.problems.map(({ code }) => code),
    ["frame-too-large"],
  );
  await pourMib(128);
  await write(raw, 0, "\n\nid: 3\ndata: 3\n\n");
  await tape.take(2, "event");
  assert.deepEqual(story(tape), [1, "gap: unreadable", 3]);
  assert.ok(wasmBytes() < 32 * MIB, `the wasm has grown to ${wasmBytes()} bytes`);
});

test("a wrong content type fails the subscription by name, though its body never ends", async (t) => {
  const raw = await servers.raw(t);
  await raw.do((s) => {
    s.answer = (response) =>
      response.writeHead(200, { "content-type": "text/html" }).write("data: 1\n\n");
  });
  const tape = new Tape((await openStream(t, raw)).subscribe());
  const error = await tape.ended;
  assert.equal(error?.code, "refused");
  assert.match(error.message, /text\/html.*text\/event-stream/);
  await hungUp(raw);
  assert.deepEqual([story(tape), (await requests(raw, 1)).length], [[], 1]);
});

for (const [kind, parts] of [
  ["stalls", 0],
  ["goes on and on", 1000],
] as const) {
  test(`a refusal whose body ${kind} gives the start of the server's words`, async (t) => {
    const raw = await servers.raw(t);
    await raw.do((s, last) => {
      s.answer = (response) => {
        response.writeHead(403).write("not your stream");
        return s.pour(response, [1, last], () => ".".repeat(1 << 20));
      };
    }, parts);
    const error = await new Tape((await openStream(t, raw)).subscribe()).ended;
    assert.equal(error?.code, "refused");
    assert.match(error.message, /403.*not your stream/);
    assert.ok(error.message.length < 2000);
    await hungUp(raw);
    assert.ok((await raw.do((s) => s.poured)) < 1000);
  });
}

test("a description that fits no event says so", async (t) => {
  const raw = await servers.raw(t);
  const protocol = { transport: "sse", event: { when: { event: "tock" } } };
  const client = await openStream(t, raw, { protocol });
  new Tape(client.subscribe());
  await write(raw, 0, "event: tick\ndata: 1\n\n");
  await until(() => client.problems.length > 0);
  assert.equal(client.problems[0]!.code, "bad-frame");
  assert.match(client.problems[0]!.message, /nothing in the description matches/);
});

test("a description that cannot work is refused by connect, which names the member", async (t) => {
  const raw = await servers.raw(t);
  const wrong: [field: string, change: object][] = [
    ["protocol.transport", { transport: "see" }],
    ["protocol.hartbeat", { hartbeat: {} }],
    ["protocol.event", { event: undefined }],
    ["protocol.cursor.per", { cursor: { per: "week" } }],
    ["protocol.subscribe", { subscribe: { send: { topic: "{topic}" } } }],
  ];
  for (const [field, change] of wrong) {
    const protocol = { ...sse(), ...change };
    await assert.rejects(openStream(t, raw, { protocol }), { code: "invalid-argument", field });
  }
  assert.deepEqual(await raw.do((s) => s.requests), []);
});

test("an app that does not read holds the server back, and then gets each event once", async (t) => {
  const COUNT = 1500;
  const raw = await servers.raw(t);
  await raw.do((s, last) => {
    const data = "x".repeat(1 << 16);
    s.answer = (response, { headers }) => {
      const first = Number(headers["last-event-id"] ?? 0) + 1;
      return s.pour(s.beginStream(response), [first, last], (id) => `id:${id}\ndata:${data}\n\n`);
    };
  }, COUNT);
  const client = await openStream(t, raw, { buffer: { maxItems: 16 } });
  const subscription = client.subscribe();
  assert.ok((await heldBackAt(raw)) < COUNT);

  const cursors = [];
  for await (const item of subscription) {
    assert.notEqual(item.type, "gap");
    if (item.type === "event" && cursors.push(Number(item.cursor)) === COUNT) break;
  }
  assert.deepEqual(cursors, range(1, COUNT + 1));
  // Bun's `fetch` cannot pause, so there the request is dropped and made again.
  if (!process.versions.bun) assert.equal((await requests(raw, 1)).length, 1);
});

for (const [kind, headers] of [
  ["in chunks", {}],
  ["until the connection closes", { connection: "close", "transfer-encoding": "identity" }],
] as const) {
  test(`a body ${kind} that ends during a pause loses none of its events`, async (t) => {
    const raw = await servers.raw(t);
    await raw.do((s, extra) => {
      s.answer = async (response) => {
        if (s.requests.length > 1) return response.writeHead(204).end();
        const padding = " ".repeat(1000);
        await s.pour(s.beginStream(response, extra), [0, 299], (n) => `:${padding}\ndata:${n}\n\n`);
        return response.end();
      };
    }, headers);
    const subscription = (await openStream(t, raw, { buffer: { maxItems: 4 } })).subscribe();
    await heldBackAt(raw);
    const tape = new Tape(subscription);
    assert.equal(await tape.ended, undefined);
    assert.deepEqual(story(tape).slice(0, 300), range(0, 300));
  });
}
