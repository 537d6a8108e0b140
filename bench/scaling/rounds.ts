// What the server's process asks of the measured one, and what it hears back.

interface NostrLimits {
  maxRememberedIds?: number;
  maxSubscriptions?: number;
}

/** Takes in events. The unit is an event. */
export interface Events extends NostrLimits {
  play: "events";
  protocol: "nostr" | "jetstream";
  url: string;
  /** A subscription for each. */
  filters: object[];
  events: number;
  /** With this, it reports once it is live and after each so many events. */
  chunk?: number;
}

/** Subscribes to topics, and reads what is stored for each until caught up. The unit is a topic. */
export interface CatchUp {
  play: "catchUp";
  protocol: "nostr" | "custom";
  url: string;
  /** The topics of each subscription. */
  subscriptions: string[][];
  events: number;
}

/** Queues writes while disconnected, then connects and reads each result. The unit is a write. */
export interface Writes {
  play: "writes";
  url: string;
  writes: number;
}

export type Round = Events | CatchUp | Writes;

/** Ends the measuring of memory, whose forced collections make V8 compile code again. */
export interface TimeOnly {
  play: "timeOnly";
}

export interface Cost {
  microsPerUnit: number;
  /** Heap and wasm memory, above that of a loaded library. Zero after `TimeOnly`. */
  bytes: number;
  rememberedIds: number;
}
