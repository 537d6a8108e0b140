import type {
  CallOptions,
  CatchUp,
  CaughtUpItem,
  ConnectOptions,
  EventItem,
  GapItem,
  Keep,
  SubscribeOptions,
} from "../types.ts";

export interface EventTemplate {
  kind: number;
  created_at: number;
  tags: string[][];
  content: string;
}

export interface NostrEvent extends EventTemplate {
  id: string;
  pubkey: string;
  sig: string;
}

/** A NIP-01 filter. An empty list matches nothing. */
export interface Filter {
  ids?: readonly string[];
  authors?: readonly string[];
  kinds?: readonly number[];
  since?: number;
  until?: number;
  /** Bounds the first load only. */
  limit?: number;
  search?: string;
  [tag: `#${string}`]: readonly string[] | undefined;
}

export type Filters = Filter | readonly Filter[];

/** The part of NIP-07 that restitch uses, so `window.nostr` fits. */
export interface Signer {
  signEvent(template: EventTemplate): NostrEvent | Promise<NostrEvent>;
}

/** When to answer a relay's AUTH challenge, which tells it the user's key. */
export type AuthPolicy = "onDemand" | "eager" | "never";

export interface PageRequest {
  relay: string;
  /** With `before_id`: the events older than `until`, and those at `until` with a greater id. */
  filter: Filter & { limit: number; before_id?: string };
  signal: AbortSignal;
}

export interface ResumeOptions {
  /** How far before the start of an outage a missed event may be dated. */
  horizonSeconds?: number;
  /** `"ignore"` is cheaper, and misses events that are dated back during an outage. */
  backdating?: "cover" | "ignore";
}

export interface RepairOptions {
  source?: "req" | "buzz";
  /** Reads one page: the newest matches, by `created_at` descending and then id ascending. */
  page?(request: PageRequest): Promise<readonly NostrEvent[]>;
  pageSize?: number;
  /** For each REQ's EOSE, and each page. */
  timeoutMs?: number;
  /** Use NIP-77 where a relay has it. */
  reconcile?: boolean;
}

/** What each relay allows. */
export interface RelayLimits {
  maxSubscriptions?: number;
  maxFilters?: number;
  maxFrames?: number;
  frameWindowMs?: number;
  /** Fetch each relay's NIP-11 document. With a `transport`, the default is not to. */
  fetch?: boolean;
}

export interface NostrOptions extends ConnectOptions {
  relays: string | URL | readonly (string | URL)[];
  /** Check every event's id and signature. */
  verify?: boolean;
  /** Answers AUTH, and signs what `publish` is given unsigned. */
  signer?: Signer;
  /** The default, `"onDemand"`, answers only a relay that withholds something until then. */
  auth?: AuthPolicy | ((relay: string) => AuthPolicy | Promise<AuthPolicy>);
  resume?: ResumeOptions;
  repair?: RepairOptions;
  /** Milliseconds between checks for events that a healthy connection dropped. */
  audit?: number;
  limits?: RelayLimits;
}

export interface NostrSubscribeOptions extends SubscribeOptions {
  /** In place of the client's relays. Others are dialled for as long as they are needed. */
  relays?: readonly (string | URL)[];
  /** `"refreshLatest"` reads the current replaceable events after each outage. */
  catchUp?: Exclude<CatchUp, "none">;
  /** `"latest"` spares a slow app the outdated versions of replaceable events. */
  keep?: Keep;
}

export interface NostrEventItem extends EventItem<NostrEvent> {
  /** The relay that sent it first. */
  readonly relay: string;
}

/** A gap's range is in Unix seconds. */
export type NostrItem = NostrEventItem | GapItem | CaughtUpItem;

export interface PublishOptions extends CallOptions {
  relays?: readonly (string | URL)[];
  /** Store the event first, and send it when a relay is connected, also after a restart. */
  outbox?: boolean;
}

export interface PublishResult {
  event: NostrEvent;
  /** At least one relay has it. */
  accepted: boolean;
  /** It waits in the outbox, and its final result will come through `client.results()`. */
  queued: boolean;
  relays: {
    relay: string;
    status: "accepted" | "rejected" | "unanswered" | "unreachable" | "queued";
    message: string;
  }[];
}

export interface QueryOptions extends CallOptions {
  /** The `next` of the page before, or a Unix time in seconds, exclusive. */
  before?: string | number;
  limit?: number;
  relays?: readonly (string | URL)[];
}

export interface QueryResult {
  /** Newest first. */
  events: NostrEvent[];
  /** Absent when there is nothing older. */
  next?: string;
  /** Every relay answered in full. If not, ask for the same page again later. */
  complete: boolean;
}
