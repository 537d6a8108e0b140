// What a member and its hub say to each other. Arguments of the app's go as the JSON that the core reads.

import type { CoreError } from "../../errors.ts";

import type { LogEntry, Stats, Status, SubscriptionStatus } from "../../types.ts";

export interface Follow {
  /** The subscription's id in the member. */
  sub: number;
  json: string;
  /** Equal for subscriptions that ask for the same events. */
  group: string;
  position: Uint8Array;
}

export interface Change {
  sub: number;
  name: string;
  /** Without `sub`, which differs in the hub. */
  json: string;
  /** Given if what it asks for changes. */
  group?: string;
}

export interface Request {
  name: string;
  args: object | string;
}

/** What has changed since a member last asked. It asks again when it is ready, so nothing piles up. Errors are plain. */
export interface News {
  status?: Status;
  stats?: Stats;
  subscriptions: Map<number, SubscriptionStatus>;
  reports: CoreError[];
  entries: LogEntry[];
}

/** Requests that may change something on a server. */
export const WRITES: string[] = ["publish", "call"];

/** With errors as plain objects, which keep their codes on the way to another tab. */
export const plain = <T>(value: unknown): T => JSON.parse(JSON.stringify(value));
