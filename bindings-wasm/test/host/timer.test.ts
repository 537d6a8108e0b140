import assert from "node:assert/strict";
import { test } from "node:test";
import { Host } from "../../ts/host/host.ts";

test("the timer never wakes the core before its deadline", async () => {
  const host = new Host({}, undefined, undefined);
  const early = [];
  for (let round = 0; round < 300; round++) {
    const fired = new Promise((timer) => (host.core = { timer }));
    const deadline = performance.now() + 2;
    host.wakeIn(2);
    // A loop that is kept turning runs a timer at the first moment that Node allows.
    let turn = setImmediate(function again() {
      turn = setImmediate(again);
    });
    await fired;
    if (performance.now() < deadline) early.push(round);
    clearImmediate(turn);
  }
  assert.deepEqual(early, []);
});
