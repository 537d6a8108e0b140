// Runs a build of the `tail` example.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";

export const PATIENCE_MS = 60_000;

export interface Tail {
  /** The ids of the events that it has printed. */
  ids: string[];
  /** What it has written to standard error. */
  remarks: string[];
}

export function startTail(
  t: TestContext,
  program: string,
  relay: string,
  env: Record<string, string> = {},
): Tail {
  const child = spawn(program, [relay], { env: { ...process.env, ...env } });
  t.after(() => child.kill());
  const tail: Tail = { ids: [], remarks: [] };
  createInterface({ input: child.stdout }).on("line", (line) => tail.ids.push(JSON.parse(line).id));
  createInterface({ input: child.stderr }).on("line", (line) => tail.remarks.push(line));
  return tail;
}
