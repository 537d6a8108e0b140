import assert from "node:assert/strict";
import { once } from "node:events";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type JetstreamItem, memoryStore, type SubscribeOptions } from "restitch/jetstream";
import { ascending, range, Tape, until } from "../store/support/harness.ts";
import { remoteServers } from "../store/support/remote.ts";
import { backlog, cursorsAsked, generate, indexOf, openJetstream } from "./setup.ts";

const { jetstream } = remoteServers();

/** A named subscription over a backlog, and a way to see what a later client is offered. */
async function service(t: TestContext, count: number, options: SubscribeOptions = {}) {
  const server = await jetstream(t);
  const start = await backlog(server, count, { dids: 4 });
  const store = memoryStore();
  const client = await openJetstream(t, server, { store });
  const sub = client.subscribe(start, { name: "posts", ...options });

  async function offeredAfterRestart(restart: SubscribeOptions = {}) {
    await client.close();
    await generate(server, 1);
    const next = await openJetstream(t, server, { store });
    const tape = new Tape(next.subscribe(start, { name: "posts", ack: "manual", ...restart }));
    await until(() => tape.items.map(indexOf).includes(count));
    return tape.of("event").slice(0, -1);
  }
  return { server, client, sub, offeredAfterRestart };
}

test("a subscription has one consumer, also after that has ended", async (t) => {
  const { sub } = await service(t, 1, { ack: "onNext" });
  const refusesAnother = async () => {
    const refusal = { code: "invalid-state" };
    assert.throws(() => sub[Symbol.asyncIterator](), refusal);
    await assert.rejects(sub.run(assert.ifError), refusal);
  };
  for await (const item of sub) {
    assert.equal(indexOf(item), 0);
    await refusesAnother();
    break;
  }
  await refusesAnother();
});

test("a subscription that is closed before it is read ends with no item", async (t) => {
  const { sub } = await service(t, 1);
  await sub.close();
  const items: JetstreamItem[] = [];
  await sub.run((item) => void items.push(item));
  assert.deepEqual(items, []);
});

/** A handler that throws for event 5 on its first `failures` attempts. */
function failingAtFive(failures: number) {
  const calls: { index: number; attempt: number; redelivered: boolean }[] = [];
  const error = new Error("five is bad");
  const handler = (item: JetstreamItem, { attempt }: { attempt: number }) => {
    const index = indexOf(item);
    if (index >= 0) calls.push({ index, attempt, redelivered: item.redelivered });
    if (index === 5 && attempt <= failures) throw error;
  };
  return { calls, error, handler, indexes: () => calls.map((call) => call.index) };
}

for (const [name, key, expected] of [
  ["handlers overlap up to the concurrency", undefined, 8],
  ["a key keeps its events in order, one at a time", (index: number) => index % 4, 4],
] as const) {
  test(name, async (t) => {
    const { sub } = await service(t, 200);
    await until(() => sub.stats().buffered >= 200);
    const finished: number[] = [];
    let [running, most] = [0, 0];
    const handler = async (item: JetstreamItem) => {
      if (item.type !== "event") return;
      most = Math.max(most, ++running);
      await sleep((indexOf(item) * 7) % 5);
      running--;
      if (finished.push(indexOf(item)) === 200) void sub.close();
    };
    await sub.run(handler, { concurrency: 8, key: key && ((item) => key(indexOf(item))) });
    assert.equal(most, expected);
    assert.deepEqual(ascending(finished), range(0, 200));
    for (const lane of key ? range(0, 4) : []) {
      const ofLane = finished.filter((index) => index % 4 === lane);
      assert.deepEqual(ofLane, ascending(ofLane));
    }
  });
}

for (const [choice, dials] of [
  ["retry", 1],
  ["replay", 3],
  [undefined, 3],
] as const) {
  test(`onError ${choice ?? "left out"}: only the failed event comes again, flagged`, async (t) => {
    const { server, sub } = await service(t, 10);
    const { calls, handler, indexes } = failingAtFive(2);
    const running = sub.run(handler, { onError: choice && (() => choice) });
    await until(() => indexes().includes(9));
    await sub.close();
    await running;
    assert.deepEqual(indexes(), [0, 1, 2, 3, 4, 5, 5, 5, 6, 7, 8, 9]);
    assert.deepEqual(
      calls.filter((call) => call.index === 5).map((call) => [call.attempt, call.redelivered]),
      [1, 2, 3].map((attempt) => [attempt, attempt > 1]),
    );
    assert.equal((await cursorsAsked(server)).length, dials);
  });
}

test("onError skip: the event is settled, also for the next run", async (t) => {
  const { sub, offeredAfterRestart } = await service(t, 10);
  const { handler, indexes } = failingAtFive(Infinity);
  void sub.run(handler, { onError: () => "skip" });
  await until(() => indexes().includes(9));
  assert.deepEqual(indexes(), range(0, 10));
  assert.deepEqual(await offeredAfterRestart(), []);
});

for (const [choice, attempts] of [
  ["stop", 1],
  ["retry", 3],
  ["replay", 3],
] as const) {
  test(`onError ${choice}: an event that always throws ends in a typed error`, async (t) => {
    const { sub, offeredAfterRestart } = await service(t, 10);
    const { handler, error, indexes } = failingAtFive(Infinity);
    const running = sub.run(handler, { onError: () => choice, maxAttempts: 3 });
    await assert.rejects(running, { code: "handler-failed", cause: error });
    assert.deepEqual(indexes(), [...range(0, 5), ...Array(attempts).fill(5)]);
    const offered = await offeredAfterRestart();
    assert.deepEqual(offered.map(indexOf), range(5, 10));
    assert.equal(offered[0]?.redelivered, true);
  });
}

test("a named subscription cannot be iterated without an ack mode", async (t) => {
  const { sub } = await service(t, 1);
  assert.throws(() => sub[Symbol.asyncIterator](), { code: "invalid-argument", field: /ack/ });
});

test("manual: only what was neither acknowledged nor discarded comes again", async (t) => {
  const { sub, offeredAfterRestart } = await service(t, 10, { ack: "manual" });
  for (const item of (await new Tape(sub).take(10, "event")).reverse()) {
    if (indexOf(item) === 3) item.discard();
    else if (indexOf(item) !== 7) item.ack();
  }
  const offered = await offeredAfterRestart();
  assert.deepEqual(
    offered.map((item) => [indexOf(item), item.redelivered]),
    [[7, true]],
  );
});

test("onNext: leaving the loop does not acknowledge the item in hand", async (t) => {
  const { sub, offeredAfterRestart } = await service(t, 10, { ack: "onNext" });
  for await (const item of sub) if (indexOf(item) === 4) break;
  assert.deepEqual((await offeredAfterRestart()).map(indexOf), range(4, 10));
});

test("start takes an item's checkpoint over what is stored", async (t) => {
  const { sub, offeredAfterRestart } = await service(t, 10, { ack: "onNext" });
  const start = (await new Tape(sub).take(10, "event"))[5]?.checkpoint;
  assert.deepEqual((await offeredAfterRestart({ start })).map(indexOf), range(6, 10));
});

for (const way of ["fresh", "forget"] as const) {
  test(`${way} drops what is stored under a name`, async (t) => {
    const { client, sub, offeredAfterRestart } = await service(t, 10, { ack: "onNext" });
    await new Tape(sub).take(10, "event");
    await sub.close();
    if (way === "forget") await client.forget("posts");
    const offered = await offeredAfterRestart(way === "fresh" ? { start: "fresh" } : {});
    assert.deepEqual(offered.map(indexOf), range(0, 10));
  });
}

test("close waits for running handlers, starts no more, and commits", async (t) => {
  const { server, client, sub, offeredAfterRestart } = await service(t, 10);
  const gate = Promise.withResolvers<void>();
  const started: number[] = [];
  const handler = (item: JetstreamItem) => (started.push(indexOf(item)), gate.promise);
  const running = sub.run(handler, { concurrency: 3 });
  await until(() => started.length === 3);
  let closed = false;
  const closing = client.close({ drainMs: 60_000 }).then(() => (closed = true));
  await until(() => server.do((s) => s.openConnections === 0));
  assert.equal(closed, false);
  gate.resolve();
  await Promise.all([closing, running]);
  assert.deepEqual(started, [0, 1, 2]);
  assert.deepEqual(
    (await offeredAfterRestart()).map((item) => [indexOf(item), item.redelivered]),
    range(3, 10).map((index) => [index, false]),
  );
});

test("a handler may await the client's close beside others, which are waited for", async (t) => {
  const { client, sub, offeredAfterRestart } = await service(t, 10);
  const closeReturned = Promise.withResolvers<void>();
  let started = 0;
  const handler = async (item: JetstreamItem) => {
    started++;
    if (indexOf(item) !== 1) return closeReturned.promise;
    await until(() => started === 3);
    await client.close({ drainMs: 3_600_000 });
    closeReturned.resolve();
  };
  await sub.run(handler, { concurrency: 3 });
  assert.deepEqual((await offeredAfterRestart()).map(indexOf), range(3, 10));
});

test("a handler that outlasts drainMs is aborted, and its event comes again", async (t) => {
  const { client, sub, offeredAfterRestart } = await service(t, 3);
  let held: AbortSignal | undefined;
  const running = sub.run((_item, { signal }) => once((held = signal), "abort"));
  await until(() => held);
  await client.close({ drainMs: 20 });
  await running;
  assert.equal(held?.aborted, true);
  const offered = await offeredAfterRestart();
  assert.deepEqual(offered.map(indexOf), [0, 1, 2]);
  assert.equal(offered[0]?.redelivered, true);
});
