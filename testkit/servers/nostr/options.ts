import type { Filter } from "./event-store.ts";
import type { NostrEvent } from "./events.ts";

/** A REQ as the relay received it. */
export interface RelayRequest {
  /** 1 for the relay's first WebSocket, and so on. */
  connection: number;
  id: string;
  filters: Filter[];
  /** `performance.now()` at arrival. */
  at: number;
  /** Stored events sent in reply. */
  returned: number;
}

export type Interception =
  /** No reply and no subscription. */
  | "ignore"
  /** A plain EOSE without the stored events, as after a failed database query. */
  | "emptyEose"
  | { closed: string };

/** Read at each use, so a test may change them while the relay runs. */
export interface RelayOptions {
  /** Stored events per filter, applied without notice. */
  cap: number;
  until: "inclusive" | "exclusive";
  /** NIP-67: EOSE says `finish` or `more`. */
  hints: boolean;
  /** The NIP-11 document. Without one, the request gets 404. */
  info?: Record<string, unknown>;
  maxFilters: number;
  /** Open subscriptions per connection. */
  subscriptionLimit?: { max: number; reply: "NOTICE" | "CLOSED" };
  /** REQ, EVENT and COUNT frames per fixed window: per key once authenticated, else per socket. */
  rateLimit?: { frames: number; windowMs: number };
  /** NIP-42. Before AUTH, frames are parked or get `auth-required:`; `refuse` accepts no key. */
  auth: "off" | "park" | "closed" | "refuse";
  /** Closes a connection that has not authenticated by then. */
  authDeadlineMs?: number;
  /** Whether the signatures of published events are checked. */
  verify: boolean;
  /** Refuses published events dated further than this from now. */
  maxDriftSeconds: number;
  /** Stores published events without answering OK. */
  withholdOk: boolean;
  /** Sends forged copies ahead of each event. */
  forgeFirst: boolean;
  /** The answer to NEG-OPEN and other frames that this relay does not know. */
  unknownFrames: "notice" | "ignore";
  /** Serves Buzz's `POST /query`. */
  httpQuery: boolean;
  /** Overrides the handling of chosen REQs. */
  intercept?: (request: RelayRequest) => Interception | undefined;
  /** Chooses live frames to lose. The event is still stored. */
  dropLive?: (event: NostrEvent, subscription: string) => boolean;
}

export const DEFAULTS: RelayOptions = {
  cap: 500,
  until: "inclusive",
  hints: false,
  maxFilters: Infinity,
  auth: "off",
  verify: true,
  maxDriftSeconds: Infinity,
  withholdOk: false,
  forgeFirst: false,
  unknownFrames: "notice",
  httpQuery: false,
};

/** Buzz's limits. Spread it and override what a test does not want. */
export const BUZZ: Partial<RelayOptions> = {
  cap: 1000,
  info: {
    supported_nips: [1, 11, 42],
    limitation: { max_limit: 1000, max_subscriptions: 1024, auth_required: true },
  },
  maxFilters: 10,
  subscriptionLimit: { max: 1024, reply: "CLOSED" },
  rateLimit: { frames: 50, windowMs: 5000 },
  auth: "closed",
  authDeadlineMs: 5000,
  maxDriftSeconds: 900,
  httpQuery: true,
};
