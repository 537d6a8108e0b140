// What a contender is. Those of other libraries are in ../peers, and restitch's in ./restitch.ts.

import type { NostrEvent } from "../../testkit/servers/nostr/events.ts";

/** Follows kind 1 on one relay for as long as the process lives. */
export type NostrFollower = (url: string, onEvent: (id: string) => void) => unknown;

/** Follows a filter with the library on this WebSocket class. Returns the way to publish, which resolves if accepted. */
export type Adopter = (
  Socket: typeof WebSocket,
  url: string,
  filter: { kinds: number[]; limit: number },
  onEvent: (id: string) => void,
) => Promise<(event: NostrEvent) => Promise<boolean>>;

/** Connects. Returns the way to read one profile, which resolves with its author. */
export type ProfileLoader = (
  url: string,
  batch: number,
) => Promise<(pubkey: string) => Promise<string | undefined>>;

export interface JetstreamJob {
  url: string;
  startUs: number;
  /** Takes an event's record. Returns whether to go on. */
  handle(record: unknown): boolean;
}

export type JetstreamReader = (job: JetstreamJob) => Promise<void>;

export interface OfficialJob<Position> {
  /** Where the server listens, without a path. */
  origin: string;
  /** What the run before this one saved last. */
  saved: Position | undefined;
  save(position: Position): void;
  onEvent(n: number): void;
  /** The library gave this sign that it could not resume. */
  onGap(sign: string): void;
}

/** Follows the topic `tick` on a preset's server for as long as the process lives. */
export type OfficialFollower<Position> = (job: OfficialJob<Position>) => unknown;

/** Loads by name, so that the project type-checks without the peers installed. */
export function load<Exports>(library: string): Promise<Exports> {
  const path = library === "restitch" ? "restitch.ts" : `../peers/${library}.ts`;
  return import(new URL(path, import.meta.url).href);
}

export const loadFollower = async (library: string) =>
  (await load<{ follow: NostrFollower }>(library)).follow;

export const loadReader = async (library: string) =>
  (await load<{ read: JetstreamReader }>(library)).read;
