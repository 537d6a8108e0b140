import { median } from "../measure/report.ts";

/** Growth from the middle third of a run to the last. The first is for buffers and the JIT. */
export function lateGrowth(samples: number[]): number {
  const third = Math.ceil(samples.length / 3);
  return median(samples.slice(-third)) - median(samples.slice(-2 * third, -third));
}
