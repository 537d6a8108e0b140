// What the two subscribers have in common, so that they compete on equal terms.

import type { NostrEvent } from "restitch/nostr";

// Shorter than restitch's defaults, so that the demo and the playground are brisk.
export const RETRY_MS = 250;
export const PROBE_MS = 1500;

export type Phase = "live" | "catching up" | "down";
export type Arrival = "live" | "replayed";
export type Handler = (event: NostrEvent, arrival: Arrival) => Promise<void>;

export interface Subscriber {
  phase(): Phase;
  /** Events held in memory that the handler has not finished with. */
  waiting(): number;
  close(): void;
}
