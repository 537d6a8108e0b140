// Bytes and CPU time per Jetstream event , with each kind of compression and with none.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { runChild, type Runtime, RUNTIMES } from "../../testkit/measure/child.ts";
import { flags, interleave, printTable, times, whole } from "../../testkit/measure/report.ts";
import { EventLog } from "../../testkit/servers/jetstream/event-log.ts";
import { ScriptedJetstream } from "../../testkit/servers/jetstream/server.ts";
import { trainDictionary } from "../../testkit/servers/jetstream/zstd.ts";
import { sharedJetstreamEvents, skipWithoutSharedData } from "../../testkit/servers/shared-data.ts";
import type { Job, Way } from "./client.ts";

const CLIENT = new URL("client.ts", import.meta.url);
const WAYS: Way[] = ["None", "zstd", "permessage-deflate"];

const { events, rounds } = flags({ events: 20_000, rounds: 3 });
if (skipWithoutSharedData) {
  console.log(`Skipped: ${skipWithoutSharedData}.`);
  process.exit();
}
const commits = sharedJetstreamEvents().filter(({ commit }) => commit);
const training = commits.filter((_, at) => at % 2 === 0);
const sample = commits.filter((_, at) => at % 2 === 1);
const dictionary = trainDictionary(
  training.map((event) => JSON.stringify(event)),
  100_001,
);
const folder = mkdtempSync(join(tmpdir(), "restitch-bench-"));
writeFileSync(join(folder, "dictionary"), dictionary);

const startUs = (Date.now() - 3_600_000) * 1000;
const log = new EventLog();
// Some sockets offer permessage-deflate whatever they are told, so only one server accepts it.
const plain = await ScriptedJetstream.start({ wire: "legacy", dictionary }, log);
const deflating = await ScriptedJetstream.start({ wire: "legacy", deflates: true }, log);
const serverFor = (way: Way) => (way === "permessage-deflate" ? deflating : plain);
log.append(
  Array.from({ length: events }, (_, at) => {
    const event = sample[at % sample.length]!;
    const commit = {
      ...event.commit!,
      rev: `${event.commit!.rev}${Math.floor(at / sample.length)}`,
    };
    return { ...event, time_us: startUs + at, commit };
  }),
);

/** Reads the last so many events, once for each count, and gives the CPU time of the last read. */
function read(way: Way, runtime: Runtime, ...counts: number[]): Promise<number> {
  const reads = counts.map((count): [number, number] => [startUs + events - count, count]);
  const job: Job = { way, url: serverFor(way).url, dictionary: join(folder, "dictionary"), reads };
  return runChild<number>(CLIENT, job, runtime);
}

const bytes: Record<string, number> = {};
for (const way of WAYS) {
  // Each event once, since permessage-deflate would make nothing of a repeat.
  await read(way, "Node", sample.length);
  bytes[way] = serverFor(way).requests.at(-1)!.bytes!() / sample.length;
}
const micros: Record<Way, number>[] = [];
for (const runtime of RUNTIMES)
  micros.push(
    await interleave(WAYS, rounds, (way) => read(way, runtime, Math.ceil(events / 3), events)),
  );
await Promise.all([plain.close(), deflating.close()]);
rmSync(folder, { recursive: true });

printTable(
  `Bytes for each of ${sample.length} real events, with a dictionary trained on ${training.length} others. ` +
    `CPU time for each of ${whole(events)} copies of them, median of ${rounds}.`,
  ["Compression", "Bytes", ...RUNTIMES],
  WAYS.map((way) => [
    way,
    whole(bytes[way]!),
    ...micros.map((of) => `${of[way].toFixed(1)} µs (${times(of[way] / of.None)})`),
  ]),
);
