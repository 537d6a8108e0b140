// Tries cargo-mutants' mutants of the core. That tool builds once for each, which takes most of a day
// here, so all that lie in functions are built into one copy and switched on in turn.

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { parseArgs } from "node:util";
import { Copy, weaveViable } from "./build.ts";
import { listMutants, type Mutant } from "./list.ts";
import { report } from "./report.ts";
import { findKiller, inParallel, listTests, measure } from "./trial.ts";
import { findBodies, mutate } from "./weave.ts";

const FOLDER = "target/mutants";
const STATE = `${FOLDER}/state.json`;

/** What the last run found, which spares this one work. */
interface State {
  digest: string;
  unviable: number[];
  /** By mutant name: the test that caught it, or null. */
  killers: Record<string, string | null>;
  /** By key, which outlasts edits: tests worth trying first. */
  hints: Record<string, string>;
}

const { values: flags } = parseArgs({
  options: {
    only: { type: "string", default: "" },
    tests: { type: "string", default: "" },
    missed: { type: "boolean", default: false },
    /** CPU seconds after which a test is cut off. */
    patience: { type: "string", default: "2" },
    /** Seconds of tests, quickest first, after which a mutant counts as missed. */
    budget: { type: "string", default: "Infinity" },
  },
});
const limits = { patience: Number(flags.patience), budget: Number(flags.budget) };

function loadState(): State {
  const hash = createHash("sha256");
  for (const file of fs.globSync("core/src/**/*.rs").sort()) hash.update(fs.readFileSync(file));
  const fresh: State = { digest: hash.digest("hex"), unviable: [], killers: {}, hints: {} };
  const last = fs.existsSync(STATE) ? (JSON.parse(fs.readFileSync(STATE, "utf8")) as State) : fresh;
  return last.digest === fresh.digest ? last : { ...fresh, hints: last.hints };
}

const state = loadState();
const mutants = listMutants();
const bodies = findBodies(mutants);
const unviable = new Set(state.unviable);

function save(): void {
  fs.writeFileSync(STATE, JSON.stringify({ ...state, unviable: [...unviable] }));
}

function record({ name, key }: Mutant, killer: string | undefined): void {
  state.killers[name] = killer ?? null;
  if (killer) state.hints[key] = killer;
  save();
}

const isChosen = ({ id, name }: Mutant): boolean =>
  !unviable.has(id) && new RegExp(flags.only).test(name) && !(flags.missed && state.killers[name]);

/** The mutant's last killer, or else those of the mutants beside it. */
function likelyKillers(mutant: Mutant): Set<string> {
  const body = bodies.get(mutant);
  const peers = state.hints[mutant.key]
    ? [mutant]
    : mutants.filter((it) => bodies.get(it) === body);
  return new Set(peers.flatMap(({ key }) => state.hints[key] ?? []));
}

const woven = new Copy(`${FOLDER}/woven`);
weaveViable(woven, bodies, unviable);
save();
const programs = woven.buildTests();
if (programs instanceof Error) throw programs;
const tests = listTests(programs, new RegExp(flags.tests));
await measure(tests, limits.patience);
fs.writeFileSync(`${FOLDER}/tests.txt`, tests.map((it) => `${it.seconds} ${it.label}\n`).join(""));

let tried = 0;
const switchable = [...bodies.keys()].filter(isChosen);
await inParallel(switchable, async (mutant) => {
  const body = bodies.get(mutant)!.id;
  const reaching = tests.filter(({ reaches }) => reaches.has(body));
  const chosen = `${body} ${mutant.id}`;
  record(mutant, await findKiller(reaching, likelyKillers(mutant), limits, chosen));
  if (++tried % 200 === 0) console.error(`${tried} of ${switchable.length}`);
});

// A constant cannot be switched as the program runs, so each of those takes a build.
const plain = new Copy(`${FOLDER}/plain`);
for (const mutant of mutants.filter((it) => !bodies.has(it) && isChosen(it))) {
  plain.write(new Map([[mutant.file, mutate(fs.readFileSync(mutant.file, "utf8"), mutant)]]));
  const rebuilt = plain.buildTests();
  if (rebuilt instanceof Error) {
    unviable.add(mutant.id);
    continue;
  }
  const timed = listTests(rebuilt, new RegExp(flags.tests)).map((test) => ({
    ...test,
    seconds: tests.find(({ label }) => label === test.label)!.seconds,
  }));
  record(mutant, await findKiller(timed, likelyKillers(mutant), limits));
}
save();

const viable = mutants.filter(({ id }) => !unviable.has(id));
const missed = viable.filter(({ name }) => !state.killers[name]);
fs.writeFileSync(`${FOLDER}/missed.txt`, missed.map(({ name }) => `${name}\n`).join(""));
console.log(`${unviable.size} of ${mutants.length} mutants do not compile.`);
process.exitCode = report(viable, missed) ? 0 : 1;
console.log(`The missed ones are in ${FOLDER}/missed.txt.`);
