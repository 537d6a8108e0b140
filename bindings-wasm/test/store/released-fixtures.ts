// The form of the fixtures in fixtures/released/ and fixtures/format-2/, and the clock that they were written by.
import { readFileSync } from "node:fs";
import type { TestContext } from "node:test";
import { memoryStore, type Store } from "restitch";

/** Unix seconds. Every run that wrote a fixture began at this time by its own clock. */
export const WRITTEN = 1_790_000_000;
export const HOUR = 3600;

/** A store's content, with values in base64. */
export type Records = Record<string, string>;

export interface Stopped {
  records: Records;
  /** The events that the app acknowledged, in that order. */
  acknowledged: number[];
  /** The events that it was handed and did not acknowledge. */
  pending: number[];
  /** The server had the events below this one. */
  published: number;
}

export interface Fixtures {
  subscriptions: Record<string, Stopped>;
  journals: Record<string, Stopped>;
  checkpoints: Record<string, string>;
  outboxes: Record<string, Records>;
}

export const fixtureFile = (folder: string, name: keyof Fixtures) =>
  new URL(`fixtures/${folder}/${name}.json`, import.meta.url);

/** Those of format 2 have that at the end of their names. */
export function readFixtures<N extends keyof Fixtures>(name: N): Fixtures[N] {
  const read = (folder: string) => JSON.parse(readFileSync(fixtureFile(folder, name), "utf8"));
  const newer = Object.entries(read("format-2")).map(([key, it]) => [`${key}, format 2`, it]);
  return { ...read("released"), ...Object.fromEntries(newer) };
}

export async function recordsOf(store: Store): Promise<Records> {
  const records = [...(await store.load(""))];
  return Object.fromEntries(
    records.map(([key, value]) => [key, Buffer.from(value).toString("base64")]),
  );
}

export async function storeWith(records: Records): Promise<Store> {
  const store = memoryStore();
  const bytes = (text: string) => new Uint8Array(Buffer.from(text, "base64"));
  await store.commit(
    Object.entries(records).map(([key, value]) => [key, bytes(value)]),
    [],
  );
  return store;
}

const realNow = Date.now;

/** Until the test ends, the clock runs on from this many seconds after `WRITTEN`. */
export function setClock(t: TestContext, seconds: number): void {
  const offset = (WRITTEN + seconds) * 1000 - realNow();
  Date.now = () => realNow() + offset;
  t.after(() => void (Date.now = realNow));
}
