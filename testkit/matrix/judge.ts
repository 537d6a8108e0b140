// Compares what a client was given on one topic with what was published there.

import type { ConsumerLine } from "../scenarios/types.ts";

export interface Evidence {
  /** In order. */
  published: number[];
  /** The server has lost every event below this. */
  forgottenBelow: number;
  /** The lines of each of the client's runs. Every run but the last was killed. */
  runs: ConsumerLine[][];
}

/** Every list is empty for a client that kept the promise. */
export interface Breaches {
  /** Never delivered, with no gap in their place. */
  lostUntold: number[];
  /** A repeat passes only if it is flagged, and is the first since a kill. */
  repeated: number[];
  outOfOrder: number[];
  invented: number[];
  /** The reasons of gaps that stand where the server had lost nothing that the client lacks. */
  needlessGaps: string[];
}

export const NO_BREACHES: Breaches = {
  lostUntold: [],
  repeated: [],
  outOfOrder: [],
  invented: [],
  needlessGaps: [],
};

export function judge({ published, forgottenBelow, runs }: Evidence): Breaches {
  const breaches = structuredClone(NO_BREACHES);
  const seen = new Set<number>();
  /** A gap stands between the newest event before it and the next new one. */
  const gaps: { reason: string; after: number; before: number }[] = [];
  let newest = -1;

  for (const run of runs) {
    const mayRepeat = new Set(seen);
    for (const line of run) {
      if (line.type === "gap") gaps.push({ reason: line.reason, after: newest, before: Infinity });
      if (line.type !== "event") continue;
      const { index, redelivered } = line;
      if (!published.includes(index)) breaches.invented.push(index);
      else if (seen.has(index)) {
        if (!(mayRepeat.delete(index) && redelivered)) breaches.repeated.push(index);
      } else if (index < newest) breaches.outOfOrder.push(index);
      else {
        for (const gap of gaps) gap.before = Math.min(gap.before, index);
        newest = index;
      }
      seen.add(index);
    }
  }

  const missing = published.filter((n) => !seen.has(n));
  const covers = (gap: (typeof gaps)[number], n: number) => gap.after < n && n < gap.before;
  breaches.lostUntold = missing.filter((n) => !gaps.some((gap) => covers(gap, n)));
  breaches.needlessGaps = gaps
    .filter((gap) => !missing.some((n) => n < forgottenBelow && covers(gap, n)))
    .map(({ reason }) => reason);
  return breaches;
}
