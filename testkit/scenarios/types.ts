// The shapes of scenarios.json and of the consumer protocol. README.md explains both.

import type { ProtocolDescription } from "restitch/custom";

export type Protocol = "nostr" | "jetstream" | "custom" | "sse" | "graphqlWs";
export type SourceName = Protocol | "real relay";

export type Step =
  | [name: "start", holdAt?: number]
  | [name: "publish" | "recoverAndCutAfter", count: number]
  | [name: "settle" | "outage" | "recover" | "restart" | "cut" | "freeze"]
  | [name: "awaitThrottled" | "release" | "stop" | "killWhenHeld"];

export interface Scenario {
  name: string;
  sources: SourceName[];
  steps: Step[];
  /** The most stored events that a relay returns for one filter. */
  cap?: number;
  bufferItems?: number;
  /** The subscription has a name and a durable store. */
  stored?: boolean;
}

export interface Timing {
  retry: { initialDelayMs: number; maxDelayMs: number; restartSpreadMs: number };
  watchdog: { probeAfterMs: number; probeTimeoutMs: number; silenceMs: number };
}

export interface ConsumerConfig extends Timing {
  protocol: Protocol;
  url: string;
  description?: ProtocolDescription;
  token?: string;
  bufferItems?: number;
  store?: string;
  holdAt?: number;
}

export type ConsumerLine =
  | { type: "event"; index: number; redelivered: boolean; topic?: string; cursor?: string }
  | { type: "gap"; reason: string; topic?: string }
  | { type: "caughtUp" | "throttled" };
