// What wakes the process while a connection is idle.
import { SOURCES } from "../../testkit/scenarios/sources.ts";
import { runChild } from "../../testkit/measure/child.ts";
import { flags, printTable, times, verdict } from "../../testkit/measure/report.ts";
import type { Counts, Job } from "./client.ts";

const CLIENT = new URL("client.ts", import.meta.url);
const RELAY_CAP = 500;

const { seconds, heartbeat } = flags({ seconds: 12, heartbeat: 2 });

async function row(protocol: Job["protocol"]) {
  const server = await SOURCES[protocol](RELAY_CAP);
  const timing = { heartbeatMs: heartbeat * 1000, idleMs: seconds * 1000 };
  const job: Job = { protocol, url: server.url, ...timing };
  const { timers, heartbeats, received, dials } = await runChild<Counts>(CLIENT, job);
  await server.close();
  if (heartbeats === 0 || timers === 0) {
    throw new Error(`No heartbeat was counted for ${protocol}. Give --seconds room for one.`);
  }
  const met = timers <= heartbeats && dials === 0;
  return [protocol, heartbeats, timers, received, dials, times(timers / heartbeats), verdict(met)];
}

printTable(
  `Wake-ups of a named subscription on Node with \`ws\`, in ${seconds} idle seconds with ` +
    `\`watchdog.probeAfterMs\` at ${heartbeat} s.`,
  [
    "Protocol",
    "Heartbeats sent",
    "Timers fired",
    "Frames received",
    "Dials",
    "Timers per heartbeat",
    "Target: no other wake-up",
  ],
  await Promise.all((["nostr", "jetstream", "custom"] as const).map(row)),
);
