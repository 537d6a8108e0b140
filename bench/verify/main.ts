// Verified Nostr events a second in a live burst, beside nostr-tools with each of its verifiers.
import { waitFor } from "../../testkit/net/wait-for.ts";
import type { NostrEvent } from "../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../testkit/servers/nostr/relay.ts";
import { Child, RUNTIMES, type Runtime } from "../../testkit/measure/child.ts";
import { load } from "../harness/contenders.ts";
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
const LIBRARIES = ["restitch", "nostr-wasm", "nostr-tools"] as const;
const TARGET = 2.3;

const { events, rounds } = flags({ events: 1000, rounds: 3 });
const signer = await load<{ noteByNewAuthor(content: string): NostrEvent }>("nostr-wasm");
const note = () => signer.noteByNewAuthor("x".repeat(140));
const warmUp = Array.from({ length: Math.ceil(events / 4) }, note);
const burst = Array.from({ length: events }, note);
// A contender that delivers this one is not verifying.
const forged = { ...note(), sig: note().sig };

async function eventsPerSecond(library: string, runtime: Runtime): Promise<number> {
  const relay = await ScriptedRelay.start();
  const job: Job = { library, url: relay.url, stages: [warmUp.length, warmUp.length + events] };
  const client = new Child<string[]>(CLIENT, job, runtime);
  await waitFor(() => relay.subscriptions.length > 0, 120_000);
  relay.publish([forged, ...warmUp]);
  await client.receive();

  const started = performance.now();
  relay.publish(burst);
  const ids = await client.receive();
  const elapsedMs = performance.now() - started;
  await client.stop();
  await relay.close();

  const delivered = new Set(ids);
  if (![...warmUp, ...burst].every(({ id }) => delivered.has(id))) {
    throw new Error(`${library} did not deliver exactly the authentic events.`);
  }
  return (events * 1000) / elapsedMs;
}

const rows = [];
for (const runtime of RUNTIMES) {
  const rates = await interleave(LIBRARIES, rounds, (name) => eventsPerSecond(name, runtime));
  const ratio = rates.restitch / rates["nostr-wasm"];
  rows.push([
    runtime,
    ...LIBRARIES.map((library) => whole(rates[library])),
    times(rates.restitch / rates["nostr-tools"]),
    times(ratio),
    `at least ${TARGET}x: ${verdict(ratio >= TARGET)}`,
  ]);
}

printTable(
  `Verified Nostr events a second in a live burst of ${whole(events)}, each by another author, ` +
    `median of ${rounds}. The warm-up holds a forged event, which each client must drop.`,
  [
    "Runtime",
    "restitch",
    "nostr-tools with nostr-wasm",
    "nostr-tools by default",
    "Against the default",
    "Against nostr-wasm",
    "Target",
  ],
  rows,
);
