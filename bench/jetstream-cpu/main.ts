// CPU time per Jetstream event, beside @skyware/jetstream and @atcute/jetstream.
import { ScriptedJetstream } from "../../testkit/servers/jetstream/server.ts";
import { runChild, RUNTIMES } from "../../testkit/measure/child.ts";
import {
  flags,
  interleave,
  printTable,
  times,
  verdict,
  whole,
} from "../../testkit/measure/report.ts";
import type { Job } from "./client.ts";

const CLIENT = new URL("client.ts", import.meta.url);
const LIBRARIES = ["restitch", "skyware", "atcute"] as const;
const TARGET = 1.15;

const { events, rounds } = flags({ events: 50_000, rounds: 3 });
const timing = { startUs: (Date.now() - 3_600_000) * 1000, stepUs: 1000 };
const server = await ScriptedJetstream.start();
server.events.generate(events, timing);
const url = new URL("/subscribe", server.url).href;

const rows = [];
for (const runtime of RUNTIMES) {
  const micros = await interleave(LIBRARIES, rounds, (library) => {
    const job: Job = { library, url, events, ...timing };
    return runChild<number>(CLIENT, job, runtime);
  });
  const ratio = micros.restitch / Math.min(micros.skyware, micros.atcute);
  const cells = LIBRARIES.map((library) => `${micros[library].toFixed(2)} µs`);
  rows.push([runtime, ...cells, times(ratio), `at most ${TARGET}x: ${verdict(ratio <= TARGET)}`]);
}
await server.close();

printTable(
  `CPU time per Jetstream event, on all of the client's threads: ${whole(events)} events of about ` +
    `500 bytes after a warm-up, median of ${rounds}. All use the runtime's WebSocket, and ` +
    "@atcute/jetstream has `validateEvents: false`, its fastest setting.",
  [
    "Runtime",

    "restitch",
    "@skyware/jetstream",
    "@atcute/jetstream",
    "Of the faster peer",
    "Target",
  ],
  rows,
);
