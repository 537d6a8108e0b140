// Judges a run: enough mutants caught, and a reason for each survivor in resume or delivery code.

import { readFileSync } from "node:fs";
import type { Mutant } from "./list.ts";

const LEAST_CAUGHT = 0.9;
const NEEDS_A_REASON = /^core\/src\/(resume|delivery)\//;
const REASONS = "xtask/mutants/survivors.txt";

const folderOf = ({ file }: Mutant): string => /src\/(.*)\//.exec(file)?.[1] ?? "the rest";

export function report(viable: Mutant[], missed: Mutant[]): boolean {
  const row = (name: string, all: Mutant[]): void => {
    const caught = all.filter((mutant) => !missed.includes(mutant)).length;
    const share = ((100 * caught) / all.length).toFixed(1);
    console.log(`${name.padEnd(24)} ${caught} of ${all.length} caught, ${share} %`);
  };
  for (const [folder, all] of Map.groupBy(viable, folderOf)) row(folder, all);
  row("all", viable);

  const explained = new Set(readFileSync(REASONS, "utf8").split("\n"));
  const unexplained = missed.filter((it) => NEEDS_A_REASON.test(it.file) && !explained.has(it.key));
  if (unexplained.length > 0) console.log(`\nKill these, or explain them in ${REASONS}:`);
  for (const { key } of unexplained) console.log(key);
  return unexplained.length === 0 && 1 - missed.length / viable.length >= LEAST_CAUGHT;
}
