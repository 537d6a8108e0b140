import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type CustomOptions, memoryStore } from "restitch/custom";
import { Tape, until } from "../store/support/harness.ts";
import { remoteServers } from "../store/support/remote.ts";
import { comeBack, commands, goDown, openPlant, type Plant } from "./setup.ts";

const { plant: startPlant } = remoteServers();

async function connected(t: TestContext, options: Partial<CustomOptions> = {}) {
  const plant = await startPlant(t);
  const client = await openPlant(t, plant, options);
  await client.connected();
  return { plant, client };
}

const written = async (plant: Plant) => (await commands(plant, "write")).map(({ value }) => value);
const withholdReplies = (plant: Plant) =>
  plant.do((s) => void (s.options.withholdWriteReplies = true));

test("each call gets its own reply, also out of order", async (t) => {
  const { plant, client } = await connected(t);
  await client.write("slow", { text: '"{topic}"' });
  await client.write("quick", 2n ** 63n + 1n);
  await plant.do((s) => {
    s.options.readFault = (topic) => (topic === "slow" ? { delayMs: 100 } : undefined);
  });
  const [slow, quick] = await Promise.all([
    client.read<{ value: unknown }>("slow"),
    client.read("quick"),
  ]);
  assert.deepEqual(slow.reply?.value, { text: '"{topic}"' });
  assert.match(quick.raw ?? "", /"value":9223372036854775809\b/);
});

test("an error frame rejects only the write that it answers", async (t) => {
  const { plant, client } = await connected(t);
  await plant.do((s) => void (s.options.forbid = (topic) => topic === "locked"));
  const [refused, allowed] = [client.write("locked", 1), client.write("open", 2)];
  await assert.rejects(refused, { code: "server-error", message: /not your topic/ });
  assert.equal((await allowed).queued, false);
});

test("while reconnecting, a write fails at once and is never sent", async (t) => {
  const { plant, client } = await connected(t);
  await goDown(plant, client);
  const outcome = Promise.race([client.write("Run", "lost"), nextTurn()]);
  await assert.rejects(outcome, { code: "not-connected", message: /connecting/ });
  await comeBack(plant);
  await client.connected();
  await client.write("Run", "sent");
  assert.deepEqual(await written(plant), ["sent"]);
});

test("a write that is unanswered by its deadline, or cut, has an unknown outcome", async (t) => {
  const { plant, client } = await connected(t);
  await withholdReplies(plant);
  await assert.rejects(client.write("Run", 1, { timeoutMs: 50 }), { code: "outcome-unknown" });
  const cutShort = assert.rejects(client.write("Run", 2), { code: "outcome-unknown" });
  await until(async () => (await written(plant)).length === 2);
  await plant.do((s) => s.restart(1006));
  await cutShort;
  await client.connected();
  await client.read("Run");
  assert.deepEqual(await written(plant), [1, 2]);
});

for (const restart of [false, true]) {
  const when = restart ? "by the next client" : "on reconnecting";
  test(`the outbox is sent once and in order ${when}`, async (t) => {
    const store = memoryStore();
    const { plant, client } = await connected(t, { store });
    await goDown(plant, client);
    for (const id of ["a", "b", "c"]) {
      assert.equal((await client.write("Run", id, { outbox: true, id })).queued, true);
    }
    if (restart) await client.close();
    const sender = restart ? await openPlant(t, plant, { store }) : client;
    await comeBack(plant);
    const results = await new Tape(sender.results({ ack: "onNext" })).take(3, "result");
    assert.deepEqual(
      results.map(({ id, error }) => [id, error]),
      ["a", "b", "c"].map((id) => [id, undefined]),
    );
    await sender.close();

    const later = await openPlant(t, plant, { store });
    await later.write("Run", "last", { outbox: true });
    await until(async () => (await written(plant)).includes("last"));
    assert.deepEqual(await written(plant), ["a", "b", "c", "last"]);
  });
}

test("an outbox write that was sent but never answered is not repeated", async (t) => {
  const store = memoryStore();
  const { plant, client } = await connected(t, { store });
  await withholdReplies(plant);
  void client.write("Run", 1, { outbox: true, id: "once" }).catch(() => {});
  await until(async () => (await written(plant)).length === 1);
  // What a crash would leave at this moment.
  const left = memoryStore();
  await left.commit([...(await store.load(""))], []);

  const next = await openPlant(t, plant, { store: left });
  const [result] = await new Tape(next.results({ ack: "onNext" })).take(1, "result");
  assert.deepEqual([result?.id, result?.error?.code], ["once", "outcome-unknown"]);
  await next.connected();
  await next.read("Run");
  assert.deepEqual(await written(plant), [1]);
});

test("a write beyond maxWaitingWrites is refused", async (t) => {
  const { plant, client } = await connected(t, { maxWaitingWrites: 2 });
  await goDown(plant, client);
  for (const value of [1, 2]) await client.write("line", value, { outbox: true });
  await assert.rejects(client.write("line", 3, { outbox: true }), { code: "limit-exceeded" });
});
