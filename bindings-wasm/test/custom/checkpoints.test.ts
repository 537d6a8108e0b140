import assert from "node:assert/strict";
import { test } from "node:test";
import { range, Tape } from "../store/support/harness.ts";
import { remoteServers } from "../store/support/remote.ts";
import { openPlant, publish } from "./setup.ts";

const { plant: startPlant } = remoteServers();

test("an item's checkpoint, read long after it came, resumes every topic just after it", async (t) => {
  const plant = await startPlant(t);
  const topics = range(0, 40).map((at) => `topic-${at}`);
  const client = await openPlant(t, plant);
  const tape = new Tape(client.subscribe<number>(topics));
  await tape.take(1, "caughtUp");
  const total = 3 * topics.length;
  for (const value of range(0, total)) await publish(plant, topics[value % topics.length], [value]);
  const items = await tape.take(total, "event");
  await client.close();

  for (const at of [0, 17, 64, total - 2]) {
    const later = await openPlant(t, plant);
    const resumed = new Tape(later.subscribe<number>(topics, { start: items[at].checkpoint }));
    await resumed.take(1, "caughtUp");
    const values = resumed.of("event").map((item) => item.event);
    assert.deepEqual(
      values.sort((left, right) => left - right),
      range(at + 1, total),
    );
  }
});
