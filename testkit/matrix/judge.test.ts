import assert from "node:assert/strict";
import { test } from "node:test";
import type { ConsumerLine } from "../scenarios/types.ts";
import { judge, NO_BREACHES } from "./judge.ts";

/** Events 0 to 5 were published. In a run, `2!` is flagged as redelivered, and a word is a gap. */
function verdictOn(forgottenBelow: number, ...runs: string[]) {
  const lineOf = (word: string): ConsumerLine =>
    /^\d/.test(word)
      ? { type: "event", index: parseInt(word), redelivered: word.endsWith("!") }
      : { type: "gap", reason: word };
  const published = [0, 1, 2, 3, 4, 5];
  return judge({ published, forgottenBelow, runs: runs.map((run) => run.split(" ").map(lineOf)) });
}

test("a whole stream passes, and so does a gap in the place of lost history", () => {
  assert.deepEqual(verdictOn(0, "0 1 2 3 4 5"), NO_BREACHES);
  assert.deepEqual(verdictOn(3, "0 1 gap 4 5"), NO_BREACHES);
});

test("a loss is untold unless a gap stands in its place", () => {
  assert.deepEqual(verdictOn(3, "0 1 4 5"), { ...NO_BREACHES, lostUntold: [2, 3] });
  assert.deepEqual(verdictOn(3, "0 1 gap 3 4"), { ...NO_BREACHES, lostUntold: [5] });
  const late = { ...NO_BREACHES, lostUntold: [2], needlessGaps: ["late"] };
  assert.deepEqual(verdictOn(3, "0 1 3 late 4 5"), late);
});

test("a gap is needless where the server had what is missing, or nothing is", () => {
  assert.deepEqual(verdictOn(0, "0 1 gap 4 5"), { ...NO_BREACHES, needlessGaps: ["gap"] });
  assert.deepEqual(verdictOn(3, "0 1 gap 2 3 4 5"), { ...NO_BREACHES, needlessGaps: ["gap"] });
  assert.deepEqual(verdictOn(2, "0 due 2 other 5"), { ...NO_BREACHES, needlessGaps: ["other"] });
});

test("a repeat passes only once, flagged, after a kill", () => {
  assert.deepEqual(verdictOn(0, "0 1 2", "1! 2! 3! 4 5"), NO_BREACHES);
  assert.deepEqual(verdictOn(0, "0 1 2", "1 2! 2! 3 3! 4 5").repeated, [1, 2, 3]);
});

test("events out of order, and events that nobody published, are named", () => {
  const expected = { ...NO_BREACHES, outOfOrder: [1], invented: [9] };
  assert.deepEqual(verdictOn(0, "0 2 1 3 9 4 5"), expected);
});
