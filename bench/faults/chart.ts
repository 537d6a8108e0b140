// A grid of bars: a row for each library and a column for each fault.
import { whole } from "../../testkit/measure/report.ts";
import type { Outcome } from "./trial.ts";

export interface Column {
  fault: string;
  missed: number;
  /** In the order of the libraries. */
  outcomes: Outcome[];
}

const [LEFT, TOP, COLUMN, ROW, BAR] = [110, 112, 150, 42, 72];
const COLOURS = { lost: "#c2362b", duplicated: "#b57600", clean: "#1a7f4b", faint: "#59636e" };

const escaped = (words: string) => words.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const text = (x: number, y: number, words: string, attributes = "") =>
  `<text x="${x}" y="${y}" ${attributes}>${escaped(words)}</text>`;
const note = (x: number, y: number, words: string, colour = COLOURS.faint) =>
  text(x, y, words, `font-size="12" fill="${colour}"`);
const bold = (x: number, y: number, words: string) => text(x, y, words, 'font-weight="600"');

function cell(x: number, y: number, outcome: Outcome, missed: number): string[] {
  const kinds = (["lost", "duplicated"] as const).filter((kind) => outcome[kind] > 0);
  if (kinds.length === 0) return [note(x, y + 25, "✓ each once", COLOURS.clean)];
  return kinds.flatMap((kind, line) => {
    const top = y + (kinds.length === 1 ? 15 : 7) + line * 16;
    const width = Math.max(2, Math.round(BAR * Math.min(1, outcome[kind] / missed)));
    const mark = outcome.backAfterMs === undefined ? "*" : "";
    const label = `${whole(outcome[kind])} ${kind === "lost" ? "lost" : "repeats"}${mark}`;
    return [
      `<rect x="${x}" y="${top}" width="${width}" height="12" fill="${COLOURS[kind]}"/>`,
      note(x + width + 4, top + 10, label, COLOURS[kind]),
    ];
  });
}

export function chart(libraries: string[], columns: Column[], patienceSeconds: number): string {
  const [width, bottom] = [LEFT + columns.length * COLUMN + 20, TOP + libraries.length * ROW];
  const title = "Nostr events lost or repeated after one fault";
  const parts = [
    `<title>${title}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(16, 30, title, 'font-size="18" font-weight="600"'),
    note(16, 50, "A full bar is as many events as were published during the outage."),
    ...libraries.flatMap((library, row) => [
      `<path d="M16 ${TOP + row * ROW}H${width - 16}" stroke="#d1d9e0"/>`,
      bold(16, TOP + row * ROW + 25, library),
    ]),
    ...columns.flatMap(({ fault, missed, outcomes }, column) => {
      const x = LEFT + column * COLUMN;
      return [
        bold(x, TOP - 26, fault),
        note(x, TOP - 10, `${whole(missed)} missed`),
        ...outcomes.flatMap((outcome, row) => cell(x, TOP + row * ROW, outcome, missed)),
      ];
    }),
    note(
      16,
      bottom + 18,
      `* Had not subscribed again ${patienceSeconds} s after the link was back.`,
    ),
  ];
  const size = `viewBox="0 0 ${width} ${bottom + 32}" width="${width}"`;
  const style = 'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328"';
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${style}>\n${parts.join("\n")}\n</svg>\n`;
}
