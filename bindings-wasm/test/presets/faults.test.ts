// Every option is at its default, so the half-open cases wait about a minute. All run at once.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CLIENT_SIDE_CUT, FAULTS, LOST_HISTORY } from "../../../testkit/matrix/faults.ts";
import { NO_BREACHES } from "../../../testkit/matrix/judge.ts";
import { RESTITCH, runTrial } from "../../../testkit/matrix/trial.ts";
import { PRESETS } from "../../../testkit/servers/presets/preset-server.ts";

const CASES = [
  ...PRESETS.flatMap((preset) => FAULTS.map((fault) => ({ preset, fault }))),
  { preset: "socketIo", fault: CLIENT_SIDE_CUT } as const,
];

describe("on its real server, a preset loses nothing untold", { concurrency: true }, () => {
  for (const { preset, fault } of CASES) {
    test(`${preset}: ${fault.name}`, async () => {
      const outcome = await runTrial({ preset, fault, follower: RESTITCH });
      const evidence = JSON.stringify(outcome);
      assert.notEqual(outcome.flowsAfterMs, undefined, `Events did not flow again: ${evidence}`);
      assert.deepEqual(outcome.breaches, NO_BREACHES, evidence);
      const lostHistory = fault === LOST_HISTORY;
      assert.equal(outcome.gaps.length, lostHistory ? 1 : 0, evidence);
      assert.equal(outcome.missing > 0, lostHistory, evidence);
    });
  }
});
