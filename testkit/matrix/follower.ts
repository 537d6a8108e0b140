// What a client in a trial is told, and how it reports. It runs in a process of its own.

import "../measure/loopback.ts";
import { writeSync } from "node:fs";
import type { ConsumerLine } from "../scenarios/types.ts";
import type { Preset } from "../servers/presets/preset-server.ts";

export interface Job {
  preset: Preset;
  /** Where the server listens, without a path. */
  origin: string;
  topics: readonly string[];
  /** Where to keep a position for the next run. Only a client that will be killed has one. */
  stateFile?: string;
}

export const job = JSON.parse(process.argv.at(-1) as string) as Job;

// Unbuffered, so that a kill loses no line.
const say = (line: ConsumerLine): void => void writeSync(1, `${JSON.stringify(line)}\n`);

export const sayEvent = (topic: string, index: number, redelivered = false): void =>
  say({ type: "event", topic, index, redelivered });

export const sayGap = (topic: string, reason: string): void => say({ type: "gap", topic, reason });

process.stdin.on("end", () => process.exit()).resume();
