import type { WaitingWrite } from "../outbox.ts";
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
  ids?: string[];
  authors?: string[];
  kinds?: number[];
  since?: number;
  until?: number;
  /** Bounds the first load only. */
  limit?: number;
  search?: string;
  [tag: `#${string}`]: string[] | undefined;
}

/** A filter as restitch takes it, so that its lists may be read-only. */
export type ReadonlyFilter = { readonly [Field in keyof Filter]: Readonly<Filter[Field]> };

export type Filters = ReadonlyFilter | readonly ReadonlyFilter[];

/** Relays by URL, each with a filter that narrows what it is asked for. */
export type Routes = Readonly<Record<string, ReadonlyFilter>> | ReadonlyMap<string, ReadonlyFilter>;

/** The part of NIP-07 that restitch uses, so `window.nostr` fits. */
export interface Signer {
  signEvent(template: EventTemplate): NostrEvent | Promise<NostrEvent>;
  /** Used only with `tabs: "share"`, to tell one user's tabs from another's. */
  getPublicKey?(): string | Promise<string>;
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
  /** Without any, each call names its own. */
  relays?: string | URL | readonly (string | URL)[];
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
  relays?: readonly (string | URL)[] | Routes;
  /** `"refreshLatest"` reads the current replaceable events after each outage. */
  catchUp?: Exclude<CatchUp, "none">;
  /** `"latest"` spares a slow app the outdated versions of replaceable events. */
  keep?: Keep;
}

export interface UpdateOptions {
  /** Without it, the subscription keeps its relays or routes. */
  relays?: readonly (string | URL)[] | Routes;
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
  /** With `outbox`, resolve only with the final result, and never with `queued`. */
  wait?: boolean;
}

export interface PublishResult {
  event: NostrEvent;
  /** At least one relay has it. */
  accepted: boolean;
  /** It waits in the outbox, and its final result will come through `client.results()`. */
  queued: boolean;
  relays: RelayResult[];
}

export interface RelayResult {
  relay: string;
  status: "accepted" | "rejected" | "unanswered" | "unreachable" | "queued";
  message: string;
}

/** An event in the outbox. */
export interface WaitingEvent extends WaitingWrite {
  readonly event: NostrEvent;
  readonly relays: RelayResult[];
}

export interface QueryOptions extends CallOptions {
  /** The `next` of the page before, or a Unix time in seconds, exclusive. */
  before?: string | number;
  /** For all the filters together. Without it, each has its own `limit`. */
  limit?: number;
  relays?: readonly (string | URL)[] | Routes;
}

export interface QueryResult {
  /** Newest first. */
  events: NostrEvent[];
  /** Absent when there is nothing older. */
  next?: string;
  /** Every relay answered in full. If not, ask for the same page again later. */
  complete: boolean;
  /** The relays that did not answer to the end. */
  unreachable: string[];
  /** The relays that had each event, by its id. */
  seenOn: Record<string, string[]>;
}

export interface CountOptions extends CallOptions {
  relays?: readonly (string | URL)[];
}

export interface RelayCount {
  relay: string;
  /** `"unsupported"` means that the relay lacks NIP-45. */
  status: "counted" | "unsupported" | "refused" | "unanswered" | "unreachable";
  count?: number;
  /** The relay says that the count is an estimate. */
  approximate: boolean;
  message: string;
}

export interface CountResult {
  /** The largest of the relays' counts. Absent if none has counted. */
  count?: number;
  relays: RelayCount[];
}
