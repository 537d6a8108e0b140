// Flags in, Markdown out.
import { parseArgs } from "node:util";

/** Reads `--name value` for each default. A number must be positive. */
export function flags<T extends Record<string, number | string>>(defaults: T): T {
  const options = Object.fromEntries(
    Object.keys(defaults).map((name) => [name, { type: "string" as const }]),
  );
  const given = Object.entries(parseArgs({ options }).values).map(([name, text]) => {
    if (typeof defaults[name] === "string") return [name, text];
    if (!(Number(text) > 0)) throw new Error(`--${name} takes a positive number, not ${text}.`);
    return [name, Number(text)];
  });
  return { ...defaults, ...Object.fromEntries(given) };
}

export const median = (values: number[]) =>
  values.toSorted((a, b) => a - b)[values.length >> 1] as number;

/** Measures each contender once a round, each round starting with another, and takes medians. */
export async function interleave<Name extends string>(
  names: readonly Name[],
  rounds: number,
  measure: (name: Name) => Promise<number>,
): Promise<Record<Name, number>> {
  const samples = names.map((name) => ({ name, values: [] as number[] }));
  for (let round = 0; round < rounds; round++) {
    const first = round % names.length;
    for (const { name, values } of [...samples.slice(first), ...samples.slice(0, first)]) {
      values.push(await measure(name));
    }
  }
  const medians = samples.map(({ name, values }) => [name, median(values)]);
  return Object.fromEntries(medians) as Record<Name, number>;
}

export const whole = (value: number) => Math.round(value).toLocaleString("en");
export const times = (ratio: number) => `${ratio.toFixed(2)}x`;
export const mebibytes = (bytes: number) => `${(bytes / 2 ** 20).toFixed(2)} MiB`;
export const verdict = (met: boolean) => (met ? "met" : "**missed**");

export const tableRow = (cells: (string | number)[]) => `| ${cells.join(" | ")} |`;

export function printTable(caption: string, header: string[], rows: (string | number)[][]): void {
  const lines = [tableRow(header), `|${"---|".repeat(header.length)}`, ...rows.map(tableRow)];
  console.log(`${caption}\n\n${lines.join("\n")}\n`);
}
