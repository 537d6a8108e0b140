// What passes between the soak and the soaked process.
import type { Memory } from "../measure/memory.ts";

export const PROTOCOLS = ["nostr", "jetstream", "custom"] as const;
export type Protocol = (typeof PROTOCOLS)[number];

/** The topic on which the scenarios' custom source publishes. */
export const TOPIC = "line";

export type Command =
  | { type: "measure" }
  | { type: "stall"; protocol: Protocol; ms: number }
  | { type: "reopen"; protocol: Protocol };

export type Report =
  | ({ type: "memory" } & Memory)
  | { type: "caughtUp"; protocol: Protocol }
  | { type: "gap"; protocol: Protocol; text: string }
  | { type: "cancelled"; protocol: Protocol; index: number }
  | { type: "event"; protocol: Protocol; index: number; redelivered: boolean };

export interface Job {
  urls: Record<Protocol, string>;
  /** Short waits and small bounds, in place of the default options. */
  isTight: boolean;
}
