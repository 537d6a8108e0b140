// Writes to the page. Whatever came from the relay goes in as `textContent`, never as markup.

import type { GapItem, NostrEvent } from "restitch/nostr";
import type { Arrival, Phase } from "../../shared/subscriber.ts";

const FEED_LENGTH = 200;

export const find = <E extends HTMLElement>(selector: string): E =>
  document.querySelector<E>(selector)!;

function element(tag: string, className: string, textContent: string): HTMLElement {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function setText(target: HTMLElement, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

export function showCounts(who: string, counts: Record<string, number>): void {
  for (const [name, count] of Object.entries(counts)) {
    const cell = find(`#${who}-${name}`);
    setText(cell, count.toLocaleString("en"));
    cell.classList.toggle("zero", count === 0);
  }
}

export function showPhase(who: string, phase: Phase): void {
  const badge = find(`#${who}-phase`);
  badge.dataset.phase = phase;
  setText(badge, phase);
}

function addRow(serial: string, kind: string, text: string): void {
  const feed = find("#feed");
  const row = document.createElement("li");
  row.append(
    element("span", "serial", serial),
    element("span", `kind ${kind}`, kind),
    element("bdi", "content", text),
  );
  feed.prepend(row);
  feed.children[FEED_LENGTH]?.remove();
}

export function showNote({ tags, content }: NostrEvent, arrival: Arrival): void {
  addRow(tags.find(([name]) => name === "serial")?.[1] ?? "", arrival, content);
}

export function showGap({ from, to, reason }: GapItem): void {
  const clock = (seconds: number) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
  const range = from === to ? clock(from) : `${clock(from)} to ${clock(to)}`;
  const text = `Notes dated ${range} may be missing (${reason}).`;
  addRow("", "gap", text);
  setText(find("#last-gap"), `Latest gap: ${range} (${reason})`);
}

export function showProblem(problem: unknown): void {
  setText(find("#problem"), String(problem));
}
