import assert from "node:assert/strict";
import { test } from "node:test";
import type { PageRequest } from "restitch/custom";
import { range, Tape, until } from "../store/support/harness.ts";
import { remoteServers } from "../store/support/remote.ts";
import { commands, openPlant, PLANT, publish, publishInOutage, values } from "./setup.ts";

const { plant: startPlant } = remoteServers();

for (const [place, since] of [
  ["frame", "exclusive"],
  ["frame", "inclusive"],
  ["URL", "exclusive"],
] as const) {
  for (const quoteSeq of [false, true]) {
    const form = quoteSeq ? "quoted" : "bare";
    test(`a ${form} cursor above 2^53 resumes in the ${place}, ${since}`, async (t) => {
      const firstSeq = 2n ** 53n + 1n;
      const plant = await startPlant(t, { firstSeq: String(firstSeq), quoteSeq, since });
      await publish(plant, "line", [-1]);
      const ignore = { type: "subscribed" };
      const inUrl = {
        url: `${plant.url}/?topic={topic}&since={cursor}`,
        protocol: { ...PLANT, subscribe: undefined, unsubscribe: undefined, ignore },
      };
      const client = await openPlant(t, plant, place === "URL" ? inUrl : {});
      const tape = new Tape(client.subscribe("line", { cursor: firstSeq }));
      await publish(plant, "line", [0, 1]);
      await tape.take(2, "event");
      await publishInOutage(plant, "line", [2, 3, 4]);

      assert.deepEqual(await values(tape, 5), range(0, 5));
      assert.deepEqual(
        tape.of("event").map((item) => item.cursor),
        range(1, 6).map((at) => String(firstSeq + BigInt(at))),
      );
      const asked = (await commands(plant, "subscribe")).map((command) => command.since);
      assert.deepEqual(asked, [String(firstSeq), String(firstSeq + 2n)]);
      assert.deepEqual(tape.of("gap"), []);
    });
  }
}

test("a topic that was silent before an outage loses nothing in it", async (t) => {
  const plant = await startPlant(t);
  await publish(plant, "old", ["before the subscription"]);
  const tape = new Tape((await openPlant(t, plant)).subscribe(["old", "new"]));
  await tape.take(1, "caughtUp");
  await publishInOutage(plant, "old", ["a"]);
  await tape.take(2, "caughtUp");
  await publishInOutage(plant, "new", ["b"]);
  assert.deepEqual(await values(tape, 2), ["a", "b"]);
  assert.deepEqual(tape.of("gap"), []);
});

test("a hole in the sequence is repaired through the server, in order", async (t) => {
  const plant = await startPlant(t);
  await plant.do((s) => void (s.options.dropLive = ({ value }) => value === 3 || value === 4));
  const tape = new Tape((await openPlant(t, plant)).subscribe("line"));
  await tape.take(1, "caughtUp");
  await publish(plant, "line", range(0, 10));
  assert.deepEqual(await values(tape, 10), range(0, 10));
  assert.deepEqual(tape.of("gap"), []);
});

test("two subscribers share the pages that repair a hole, after a failed one", async (t) => {
  const plant = await startPlant(t, { pageSize: 4 });
  await plant.do((s) => {
    s.options.dropLive = ({ seq }) => seq > 2n && seq <= 10n;
    s.historyFailures = 1;
  });
  const page = async ({ topic, after, signal }: PageRequest) => {
    const query = new URLSearchParams({ topic, after });
    const response = await fetch(`${plant.httpUrl}/history?${query}`, { signal });
    if (!response.ok) throw new Error(`history answered ${response.status}`);
    return ((await response.json()) as { updates: unknown[] }).updates;
  };
  const subscribe = { ...PLANT.subscribe, send: { op: "subscribe", id: "{id}", topic: "{topic}" } };
  const client = await openPlant(t, plant, { page, protocol: { ...PLANT, subscribe } });
  const tapes = [new Tape(client.subscribe("line")), new Tape(client.subscribe("line"))];
  for (const tape of tapes) await tape.take(1, "caughtUp");
  await publish(plant, "line", range(1, 13));

  for (const tape of tapes) assert.deepEqual(await values(tape, 12), range(1, 13));
  const reads = await plant.do((s) => s.historyReads.map((url) => url.searchParams.get("after")));
  assert.deepEqual(reads, ["2", "2", "6"]);
});

test("what the server no longer holds is a gap, ahead of what it does", async (t) => {
  const plant = await startPlant(t, { retained: 2 });
  const tape = new Tape((await openPlant(t, plant)).subscribe("line"));
  await tape.take(1, "caughtUp");
  await publish(plant, "line", [1]);
  await tape.take(1, "event");
  await publishInOutage(plant, "line", range(2, 11));
  await tape.take(3, "event");
  const told = tape.items.flatMap((item): unknown[] => {
    if (item.type === "gap") return [`${item.topic} ${item.from}-${item.to}`];
    return item.type === "event" ? [item.event] : [];
  });
  assert.deepEqual(told, [1, "line 2-8", 9, 10]);
});

test("a changed epoch is a gap, and the new numbering is read from its start", async (t) => {
  const plant = await startPlant(t);
  const tape = new Tape((await openPlant(t, plant)).subscribe("line"));
  await tape.take(1, "caughtUp");
  await publish(plant, "line", ["a", "b", "c"]);
  await tape.take(3, "event");
  await plant.do(async (s) => {
    const restarted = s.restart(1012, 50, { newEpoch: true });
    s.publish("line", "d");
    await restarted;
  });
  await tape.take(2, "caughtUp");
  await publish(plant, "line", ["e"]);
  assert.deepEqual(await values(tape, 5), ["a", "b", "c", "d", "e"]);
  assert.deepEqual(
    tape.of("gap").map((gap) => gap.reason),
    ["epochChanged"],
  );
});

test("a slow app gets every event once from a bounded buffer", async (t) => {
  const plant = await startPlant(t);
  const buffer = { maxItems: 50, pauseReads: false };
  const client = await openPlant(t, plant, { buffer });
  const sub = client.subscribe("line", { cursor: 0 });
  await publish(plant, "line", range(0, 1000));
  await until(() => client.status.get().catchUp.throttled > 0);
  assert.ok(sub.stats().buffered <= 50);
  assert.deepEqual(await values(new Tape(sub), 1000), range(0, 1000));
});

const AWKWARD_TOPICS = ['a"b\\', '","op":"write', "{cursor}{token}", "a&since=0#b", "ü /?%41+\n"];

for (const place of ["frame", "URL"]) {
  test(`quotes, braces and & in a topic stay text in the ${place}`, async (t) => {
    const plant = await startPlant(t);
    const inUrl = {
      url: `${plant.url}/?topic={topic}&since={cursor}`,
      protocol: { ...PLANT, subscribe: undefined, unsubscribe: undefined },
    };
    const options = { values: { token: "secret" }, ...(place === "URL" && inUrl) };
    const tape = new Tape((await openPlant(t, plant, options)).subscribe(AWKWARD_TOPICS));
    await until(async () => (await commands(plant, "subscribe")).length >= AWKWARD_TOPICS.length);
    const subscribed = await plant.do((s) => s.subscriptions);
    assert.deepEqual(subscribed.sort(), AWKWARD_TOPICS.toSorted());
    for (const topic of AWKWARD_TOPICS) await publish(plant, topic, [topic]);
    const items = await tape.take(AWKWARD_TOPICS.length, "event");
    for (const item of items) assert.equal(item.topic, item.event);
  });
}

test("caughtUp names the topics that the server keeps refusing, and otherwise none", async (t) => {
  const plant = await startPlant(t);
  await plant.do((s) => void (s.options.forbid = (topic) => topic === "locked"));
  const client = await openPlant(t, plant);
  const topicsOf = async (topics: string[]) =>
    (await new Tape(client.subscribe(topics)).take(1, "caughtUp"))[0]!.topics;
  assert.deepEqual(await topicsOf(["open"]), []);
  assert.deepEqual(await topicsOf(["line", "locked"]), ["locked"]);
});
