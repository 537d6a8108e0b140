import assert from "node:assert/strict";
import { test } from "node:test";
import { AUTHORS, play, POSTS } from "../../../examples/broker/stage.ts";

test("the broker example: each event takes effect once, with the feeder and a worker killed", async (t) => {
  const { counts, shares, gaps, stored, deliveries, repeats, exitCodes } = await play((line) =>
    t.diagnostic(line),
  );
  assert.deepEqual(counts, Array(AUTHORS).fill(POSTS / AUTHORS));
  assert.deepEqual(gaps, ["unreadable"]);
  assert.deepEqual(Object.keys(shares), ["a", "b", "c"]);
  assert.equal(stored, POSTS + 1, "the stream dropped what the second feeder repeated");
  assert.ok(repeats > 0, "the feeder died ahead of its position");
  assert.deepEqual(exitCodes, [0, 0, 0]);
  assert.ok(deliveries > stored, "the worker died with messages in hand");
  t.diagnostic(
    `${stored} messages, ${repeats} repeats, ${deliveries} deliveries, ${JSON.stringify(shares)}`,
  );
});
