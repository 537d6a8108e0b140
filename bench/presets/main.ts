// Each preset beside its server's official client, in four faults. The trials mostly wait, so all
// of one contender's run at once.
import { type Fault, FAULTS } from "../../testkit/matrix/faults.ts";
import { type Outcome, passes, PATIENCE_MS } from "../../testkit/matrix/trial.ts";
import { RESTITCH, runTrial } from "../../testkit/matrix/trial.ts";
import { flags, printTable, whole } from "../../testkit/measure/report.ts";
import { type Preset, PRESETS } from "../../testkit/servers/presets/preset-server.ts";

const OFFICIAL = new URL("official-follower.ts", import.meta.url);

const { only } = flags({ only: "" });
const cases = PRESETS.flatMap((preset) => FAULTS.map((fault) => ({ preset, fault }))).filter(
  ({ preset, fault }) => new RegExp(only).test(`${preset}: ${fault.name}`),
);
if (cases.length === 0) throw new Error(`No case, such as "sse: Client killed", matches ${only}.`);

const runAll = (follower: URL) => Promise.all(cases.map((each) => runTrial({ ...each, follower })));

function describe(outcome: Outcome | undefined): string {
  if (!outcome) return "";
  const { flowsAfterMs, breaches, missing } = outcome;
  if (flowsAfterMs === undefined) return `**Nothing in ${PATIENCE_MS / 1000} s**`;
  const counted = (list: unknown[], what: string) => list.length && `${whole(list.length)} ${what}`;
  const problems = [
    counted(breaches.lostUntold, "lost untold"),
    counted(breaches.repeated, "repeated"),
    counted(breaches.outOfOrder, "out of order"),
    counted(breaches.invented, "invented"),
    breaches.needlessGaps.length && `Needless gap, ${whole(missing)} lost`,
  ].filter(Boolean);
  const back = `${(flowsAfterMs / 1000).toFixed(0)} s`;
  if (problems.length > 0) return `**${problems.join(", ")}**`;
  return missing > 0 ? `${back}, gap` : back;
}

const outcomes = { restitch: await runAll(RESTITCH), Official: await runAll(OFFICIAL) };
const placeOf = (preset: Preset, fault: Fault) =>
  cases.findIndex((each) => each.preset === preset && each.fault === fault);

printTable(
  "Seconds from the start of the fault until new events flow, in one trial each. A failure is bold.",
  ["Server", "Client", ...FAULTS.map(({ name }) => name)],
  [...new Set(cases.map(({ preset }) => preset))].flatMap((preset) =>
    Object.entries(outcomes).map(([client, all]) => [
      `\`${preset}\``,
      client,
      ...FAULTS.map((fault) => describe(all[placeOf(preset, fault)])),
    ]),
  ),
);
for (const [client, all] of Object.entries(outcomes)) {
  console.log(`${client}: ${all.filter(passes).length} of ${cases.length} pass.`);
}
