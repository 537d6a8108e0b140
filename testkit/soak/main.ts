// All three protocols over real sockets under random faults: main.ts [--tight] [minutes] [seed]
import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { Child } from "../measure/child.ts";
import type { Memory } from "../measure/memory.ts";
import { mebibytes, printTable, tableRow, whole } from "../measure/report.ts";
import { waitFor } from "../net/wait-for.ts";
import { lateGrowth } from "./flatness.ts";
import { PROTOCOLS, type Command, type Protocol, type Report } from "./messages.ts";
import { Stream } from "./stream.ts";

const [TICK_MS, EVENTS_PER_TICK] = [200, 6];
const SAMPLES = 30;
const PATIENCE_MS = 300_000;
/** A shorter run is still filling its buffers. */
const MINUTES_TO_JUDGE_MEMORY = 10;
const ALLOWED_GROWTH: Memory = { heap: 512 * 1024, wasm: 256 * 1024 };
/** Under default options no run reaches `maxRememberedIds`, so each event may add its id, and the store's copy. */
const BYTES_FOR_AN_ID = 100;

const { values, positionals } = parseArgs({
  options: { tight: { type: "boolean" } },
  allowPositionals: true,
});
const isTight = !!values.tight;
const [minutesText = "20", seed = String(randomInt(2 ** 32))] = positionals;
const minutes = Number(minutesText);
if (!(minutes > 0)) {
  console.error("usage: ./x soak [--tight] [minutes] [seed]");
  process.exit(2);
}

const streams = await Promise.all(PROTOCOLS.map((protocol) => Stream.start(protocol, seed)));
const urls = Object.fromEntries(streams.map(({ protocol, proxy }) => [protocol, proxy.url]));
const client = new Child<Report>(new URL("client.ts", import.meta.url), { urls, isTight });
const tell = (command: Command) => client.send(command);
const ready = new Set<Protocol>();
const samples: Memory[] = [];

function recordMemory(memory: Memory): void {
  samples.push(memory);
  const minute = ((performance.now() - started) / 60_000).toFixed(1);
  const delivered = streams.reduce((sum, { ledger }) => sum + ledger.published - ledger.missing, 0);
  console.log(tableRow([minute, whole(delivered), mebibytes(memory.heap), mebibytes(memory.wasm)]));
}

client.listen((report) => {
  if (report.type === "memory") return recordMemory(report);
  const { ledger } = streams[PROTOCOLS.indexOf(report.protocol)] as Stream;
  if (report.type === "caughtUp") ready.add(report.protocol);
  else if (report.type === "gap") ledger.gap(report.text);
  else if (report.type === "cancelled") ledger.cancelled(report.index);
  else ledger.event(report.index, report.redelivered);
});

function judgeMemory(): string[] {
  if (minutes < MINUTES_TO_JUDGE_MEMORY) {
    console.log(`Memory is judged only in runs of ${MINUTES_TO_JUDGE_MEMORY} minutes or more.`);
    return [];
  }
  const eventsInAThird = streams.reduce((sum, { ledger }) => sum + ledger.published, 0) / 3;
  return (["heap", "wasm"] as const).flatMap((kind) => {
    const allowed = ALLOWED_GROWTH[kind] + (isTight ? 0 : eventsInAThird * BYTES_FOR_AN_ID);
    const growth = lateGrowth(samples.map((sample) => sample[kind]));
    const flat = growth <= allowed;
    console.log(
      `The ${kind} memory is ${flat ? "within its bounds" : "growing"}: ${mebibytes(growth)} from the middle ` +
        `third to the last, where ${mebibytes(allowed)} is allowed.`,
    );
    return flat ? [] : [`the ${kind} memory grows`];
  });
}

await waitFor(() => ready.size === streams.length, PATIENCE_MS);
console.log(`Soaking for ${minutes} minutes with seed ${seed}.\n`);
console.log("| Minute | Events | Heap | Wasm |\n|---|---|---|---|");
const started = performance.now();
const durationMs = minutes * 60_000;
const timers = [
  setInterval(() => streams.forEach((stream) => stream.publish(EVENTS_PER_TICK)), TICK_MS),
  setInterval(() => tell({ type: "measure" }), Math.max(2000, durationMs / SAMPLES)),
];
// The default backoff and watchdog take up to a minute to recover.
const longestRestMs = isTight ? 5000 : 30_000;
await Promise.all(
  streams.map((stream) => stream.injectFaults(started + durationMs, longestRestMs, tell)),
);
timers.forEach(clearInterval);

const drainEnds = performance.now() + PATIENCE_MS;
while (streams.some(({ ledger }) => ledger.missing > 0) && performance.now() < drainEnds) {
  await sleep(TICK_MS);
}
await client.stop();
for (const stream of streams) {
  stream.ledger.close();
  await stream.close();
}

printTable(
  "",
  ["Protocol", "Events", "Faults", "Connections", "Lost", "Flagged repeats", "Violations"],
  streams.map(({ protocol, ledger, faults, proxy }) => [
    protocol,
    ...[ledger.published, faults, proxy.counters.upgrades, ledger.missing].map(whole),
    ...[ledger.flaggedRepeats, ledger.violations.length].map(whole),
  ]),
);
const failures = [
  ...streams.flatMap(({ protocol, ledger }) =>
    ledger.violations.slice(0, 10).map((text) => `${protocol}: ${text}`),
  ),
  ...judgeMemory(),
];
console.log(failures.length > 0 ? `Failed with seed ${seed}:\n${failures.join("\n")}` : "Passed.");
process.exitCode = Number(failures.length > 0);
