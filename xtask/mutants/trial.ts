// Runs tests against one mutant, cheapest first, until one fails.

import { execFileSync, spawn } from "node:child_process";
import { availableParallelism } from "node:os";
import { basename } from "node:path";

export interface Test {
  program: string;
  name: string;
  label: string;
  seconds: number;
  reaches: Set<number>;
}

interface Run {
  end: "passed" | "failed" | "out of time";
  output: string;
}

const MEMORY_KIB = 4 << 20;
/** Tests that take no longer than this together share a process. */
const QUICK_SECONDS = 0.2;

export async function inParallel<T>(items: T[], work: (item: T) => Promise<void>): Promise<void> {
  const queue = items.values();
  const worker = async (): Promise<void> => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: availableParallelism() }, worker));
}

/** The limit is on CPU time, so that a busy machine does not look like a hang. */
function run(tests: Test[], cpuSeconds: number, mutant?: string): Promise<Run> {
  const limits = `ulimit -c 0 -v ${MEMORY_KIB}; ulimit -St ${cpuSeconds}; exec "$@"`;
  const names = tests.map(({ name }) => name);
  const command = [tests[0]!.program, "--test-threads=1", "--exact", ...names];
  const child = spawn("bash", ["-c", limits, "bash", ...command], {
    env: { ...process.env, MUTANT: mutant, PROPTEST_MAX_SHRINK_TIME: "1" },
    stdio: ["ignore", "pipe", "pipe"],
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  return new Promise((resolve) =>
    child.on("close", (code, signal) => {
      const end = code === 0 ? "passed" : signal === "SIGXCPU" ? "out of time" : "failed";
      resolve({ end, output });
    }),
  );
}

export function listTests(programs: string[], wanted: RegExp): Test[] {
  return programs.flatMap((program) => {
    const listing = execFileSync(program, ["--list"], { encoding: "utf8" });
    return [...listing.matchAll(/^(.+): test$/gm)]
      .map(([, name]) => ({ name: name!, label: `${basename(program).split("-")[0]} ${name}` }))
      .filter(({ label }) => wanted.test(label))
      .map((test) => ({ ...test, program, seconds: 0, reaches: new Set<number>() }));
  });
}

/** Times each test without a mutant, and notes the bodies that it runs. */
export async function measure(tests: Test[], patience: number): Promise<void> {
  await inParallel(tests, async (test) => {
    const started = performance.now();
    const { end, output } = await run([test], patience);
    if (end === "failed") throw new Error(`${test.label} fails without a mutant:\n${output}`);
    test.seconds = (performance.now() - started) / 1000;
    for (const [, body] of output.matchAll(/reached (\d+)$/gm)) test.reaches.add(Number(body));
  });
  // Starting a process is paid once for a batch.
  const [start = 0] = tests.map(({ seconds }) => seconds).sort((a, b) => a - b);
  for (const test of tests) test.seconds -= start;
}

const secondsOf = (tests: Test[]): number => tests.reduce((sum, test) => sum + test.seconds, 0);

function batches(tests: Test[]): Test[][] {
  const all: Test[][] = [];
  for (const test of tests.toSorted((a, b) => a.seconds - b.seconds)) {
    const open = all.findLast((batch) => batch[0]!.program === test.program);
    if (open && secondsOf(open) + test.seconds <= QUICK_SECONDS) open.push(test);
    else all.push([test]);
  }
  return all;
}

/** The label of a test that fails or hangs. A slow test that runs out of time proves nothing. */
export async function findKiller(
  tests: Test[],
  likely: Set<string>,
  { patience, budget }: { patience: number; budget: number },
  mutant?: string,
): Promise<string | undefined> {
  const isLikely = ({ label }: Test): boolean => likely.has(label);
  const others = tests.filter((test) => !isLikely(test));
  let spent = 0;
  for (const batch of [...batches(tests.filter(isLikely)), ...batches(others)]) {
    if (spent > budget) break;
    spent += secondsOf(batch);
    const { end, output } = await run(batch, patience, mutant);
    if (end === "passed" || (end === "out of time" && secondsOf(batch) > QUICK_SECONDS)) continue;
    const started = [...output.matchAll(/^test (\S+) \.\.\. (?!ok)/gm)][0]?.[1];
    return (batch.find(({ name }) => name === started) ?? batch[0]!).label;
  }
  return undefined;
}
