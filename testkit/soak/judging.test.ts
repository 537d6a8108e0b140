import assert from "node:assert/strict";
import { test } from "node:test";
import { lateGrowth } from "./flatness.ts";
import { Ledger } from "./ledger.ts";

test("the ledger accepts any order and flagged repeats", () => {
  const ledger = Object.assign(new Ledger(), { published: 2 });
  ledger.event(1, false);
  ledger.event(0, false);
  ledger.event(0, true);
  ledger.close();
  assert.deepEqual([ledger.violations, ledger.flaggedRepeats], [[], 1]);
});

test("the ledger names repeats, strangers, gaps and losses", () => {
  const ledger = Object.assign(new Ledger(), { published: 3 });
  for (const index of [0, 0, 7]) ledger.event(index, false);
  ledger.gap("skipped");
  ledger.close();
  assert.deepEqual(ledger.violations, [
    "unflagged repeat of event 0",
    "unknown event 7",
    "gap: skipped",
    "2 lost, the first being event 1",
  ]);
});

test("the event of a cancelled handler must come again, flagged", () => {
  const ledger = Object.assign(new Ledger(), { published: 3 });
  for (const index of [0, 1, 2]) {
    ledger.event(index, false);
    ledger.cancelled(index);
  }
  ledger.event(0, true);
  ledger.event(1, false);
  ledger.close();
  assert.deepEqual(ledger.violations, [
    "unflagged repeat of event 1",
    "1 lost, the first being event 2",
  ]);
});

test("a warm-up and a spike are not growth, and a steady leak is", () => {
  assert.equal(lateGrowth([1, 3, 5, 5, 5, 5, 5, 9, 5]), 0);
  assert.equal(lateGrowth([1, 2, 3, 4, 5, 6, 7, 8, 9]), 3);
});
