// The options, items and status that every protocol shares. docs/options.md has the defaults.

import type { RestitchError } from "./errors.ts";
import type { Store } from "./store.ts";

export interface RetryOptions {
  initialDelayMs?: number;
  multiplier?: number;
  maxDelayMs?: number;
  /** How far a delay may stray, as a fraction; `false` turns it off. */
  jitter?: number | boolean;
  /** How many attempts in a row may fail before the server is given up. */
  maxAttempts?: number;
  /** The window over which clients return after close code 1012 or 1001. */
  restartSpreadMs?: number;
  /** How long a connection must last to reset the backoff. */
  stableAfterMs?: number;
  /** Makes every random choice repeatable. For tests: clients with one seed retry in step. */
  seed?: number;
}

export interface WatchdogOptions {
  probeAfterMs?: number;
  probeTimeoutMs?: number;
  /** The limit on silence where there is no probe to send. */
  silenceMs?: number;
}

export interface BufferOptions {
  maxItems?: number;
  maxBytes?: number;
  /** Whether a full buffer may pause a socket that can, instead of closing it. */
  pauseReads?: boolean;
}

export interface CloseInfo {
  code: number;
  reason: string;
  /** The HTTP status of a refused upgrade, where the socket shows it. */
  status?: number;
}

export interface CredentialsRequest {
  server: string;
  attempt: number;
  lastClose?: CloseInfo;
  signal: AbortSignal;
}

export interface Credentials {
  /** Dialled in place of the configured URL. It never appears in status or errors. */
  url?: string | URL;
  /** A browser can send these for an event stream, but not for a WebSocket. */
  headers?: Record<string, string>;
  protocols?: string[];
  /** For a custom protocol's templates. */
  values?: Record<string, unknown>;
  /** Unix milliseconds. `credentials` is asked again shortly before. */
  expiresAt?: number | Date;
}

/** Anything shaped like a WebSocket. `ping`, `pause` and `terminate` are used where they exist. */
export interface WebSocketLike {
  readonly readyState?: number;
  /** It is given a `Uint8Array` only if a `codec` encodes a frame as one. */
  send(text: string): void;
  close(code?: number): void;
}

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- each implementation has its own
export type WebSocketConstructor = new (url: string, ...rest: any[]) => WebSocketLike;

export interface DialTarget {
  url: string;
  headers: Record<string, string>;
  protocols: string[];
  /** It is false where the socket should not offer permessage-deflate. */
  deflate?: false;
}

export interface ConnectOptions {
  store?: Store;
  retry?: RetryOptions;
  watchdog?: WatchdogOptions;
  buffer?: BufferOptions;
  dialTimeoutMs?: number;
  maxFrameBytes?: number;
  /** The most ids that dedupe keeps for one subscription. */
  maxRememberedIds?: number;
  /** The most writes that may wait for their results. */
  maxWaitingWrites?: number;
  commitIntervalMs?: number;
  /** Journal every named subscription, and the results of writes. */
  journal?: boolean;
  /** How many settled items a journal keeps for `replay()`. */
  journalKeep?: number;
  /** Asked before each dial. Throw a `RestitchError` with code `refused` to stop for good. */
  credentials?(request: CredentialsRequest): Credentials | Promise<Credentials>;
  /** Used in place of the built-in one, such as `ws`. */
  WebSocket?: WebSocketConstructor;
  /** Supplies the socket for each dial. It may be open already. */
  transport?(target: DialTarget): WebSocketLike;
  /** Detach from a `transport` socket on reset and close, and never close it. */
  leaveOpen?: boolean;
  /** Hears every problem that the client carries on from. Without it, each cause is logged once. */
  onError?(error: RestitchError): void;
  /** Gets an entry for each dial, request, page, gap and commit. None holds a secret or an event's content. */
  log?(entry: LogEntry): void;
  /** Makes a site's tabs use one set of sockets. It needs a store from `indexedDbStore`. */
  tabs?: "share";
  /** With `tabs` and `credentials`: who is logged in. Without it, only tabs with equal credentials share. */
  user?: string;
  /** Closes the client. */
  signal?: AbortSignal;
}

/** `"resume"`, `"fresh"` or an item's `checkpoint`. */
export type Start = "resume" | "fresh" | (string & {});

/** When an iterated item counts as used: at `item.ack()`, or when the loop asks for the next. */
export type Ack = "manual" | "onNext";

/** What is read after an outage. `"none"` and `"snapshot"` are not for Nostr. */
export type CatchUp = "none" | "cursor" | "refreshLatest" | "snapshot";

/** What a slow app is given. */
export type Keep = "all" | "latest";

export interface SubscribeOptions {
  /** Resume from the store under this name. One consumer at a time can hold it. */
  name?: string;
  start?: Start;
  /** Required to iterate a named subscription. */
  ack?: Ack;
  /** Milliseconds. After a longer outage, skip what is older and report a gap. */
  maxCatchUp?: number;
  /** Store each item until it is acknowledged. Needs a `name`. */
  journal?: boolean;
  /** Closes the subscription. */
  signal?: AbortSignal;
}

export interface CloseOptions {
  /** How long running handlers may take before their `signal` aborts. */
  drainMs?: number;
}

export interface CallOptions {
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface HandlerContext {
  /** Aborts when the subscription fails, or its close stops waiting. */
  signal: AbortSignal;
  /** 1 the first time. */
  attempt: number;
}

export type ErrorChoice = "retry" | "skip" | "replay" | "stop";

export interface RunOptions<I> {
  concurrency?: number;
  /** Events with one key are handled in order, one at a time. */
  key?(item: Extract<I, { type: "event" }>): string | number | undefined;
  /** What to do when the handler throws. The default is `"replay"`. */
  onError?(
    error: unknown,
    item: I,
    context: HandlerContext,
  ): ErrorChoice | void | Promise<ErrorChoice | void>;
  /** How often one item may fail before `run` rejects with `handler-failed`. */
  maxAttempts?: number;
}

export interface ItemBase {
  /** The app may have seen this item before. */
  readonly redelivered: boolean;
  /** Pass it as `start` to miss nothing after this item. Nostr also repeats its resume window. */
  readonly checkpoint: string;
  /** Settles the item. Only `ack: "manual"` needs it. */
  ack(): void;
  /** Settles the item unused. */
  discard(): void;
}

export type Source = "initial" | "live" | "replay" | "refresh" | "journal";

export interface EventItem<E> extends ItemBase {
  readonly type: "event";
  /** Parsed on first use. */
  readonly event: E;
  /** The event's JSON, with every digit of its numbers. */
  readonly raw: string;
  readonly id: string;
  readonly source: Source;
  readonly server: string;
}

export type GapReason =
  | "crowded"
  | "unordered"
  | "refused"
  | "unreadable"
  | "maxCatchUp"
  | "cursorTooOld"
  | "skipped"
  | "epochChanged"
  | "noCursor"
  | "overflow"
  | (string & {});

/** Events from `from` to `to`, in the protocol's cursor unit, may be missing. */
export interface GapItem<C = number> extends ItemBase {
  readonly type: "gap";
  readonly from: C;
  readonly to: C;
  readonly reason: GapReason;
  /** The loss is possible, not proven. */
  readonly suspected: boolean;
  readonly server: string;
  /** In a custom protocol. */
  readonly topic?: string;
}

export interface CaughtUpItem extends ItemBase {
  readonly type: "caughtUp";
  /** Servers that could not be read. Another `caughtUp` follows when one has been. */
  readonly unreachable: string[];
  /** In a custom protocol, the topics that the server keeps refusing, and that are not caught up. */
  readonly topics: string[];
}

/** How a write ended that no caller was waiting for. */
export interface ResultItem<R> extends ItemBase {
  readonly type: "result";
  readonly id: string;
  readonly source: Source;
  /** The call was cancelled, and this is what was known by then. */
  readonly partial: boolean;
  readonly result?: R;
  readonly error?: RestitchError;
}

/** A change in the device that makes a socket doubtful or a retry worthwhile. */
export type DeviceSignal = "offline" | "online" | "foreground" | "background";

/** `idle` means that nothing needs a connection. Later releases may add states. */
export type ConnectionState =
  "idle" | "connecting" | "connected" | "reconnecting" | "paused" | "failed" | "closed";

export interface ServerStatus {
  readonly url: string;
  readonly state: ConnectionState;
  /** Failures since the last stable connection. */
  readonly attempt: number;
  /** Unix milliseconds, while backing off. */
  readonly nextRetryAt?: number;
  readonly lastError?: RestitchError;
}

export interface CatchUpStatus {
  /** Subscriptions that have not caught up. */
  readonly behind: number;
  /** Subscriptions that wait for a name's lock, a server's allowance or AUTH. */
  readonly waiting: number;
  /** Subscriptions whose intake is stopped until the app frees room. */
  readonly throttled: number;
  /** Ranges still to be read. */
  readonly holes: number;
}

/** The top-level fields are those of the healthiest server. */
export interface Status extends Omit<ServerStatus, "url"> {
  readonly catchUp: CatchUpStatus;
  readonly servers: readonly ServerStatus[];
}

/** How far a subscription has come. docs/diagnosis.md explains each. Later releases may add some. */
export type Phase =
  "opening" | "connecting" | "subscribing" | "catchingUp" | "live" | "paused" | "failed" | "closed";

/** What must happen before a subscription can go on. */
export type WaitingFor =
  "lock" | "store" | "dial" | "auth" | "slot" | "answer" | "retry" | "consumer";

export interface SubscriptionServerStatus {
  readonly url: string;
  readonly phase: Phase;
  readonly waitingFor?: WaitingFor;
  readonly lastError?: RestitchError;
}

/** The top-level fields are those of its best server, unless it has failed. */
export interface SubscriptionStatus extends Omit<SubscriptionServerStatus, "url"> {
  readonly servers: readonly SubscriptionServerStatus[];
}

export interface LogEntry {
  readonly type: "dial" | "open" | "close" | "request" | "page" | "gap" | "commit";
  /** Unix milliseconds. */
  readonly at: number;
  readonly server?: string;
  /** For a gap: the subscription's name. */
  readonly subscription?: string;
  /** For a request: its kind, such as `REQ`, `hello` or a call's name. */
  readonly request?: string;
  /** For a request or a page: its id on the wire. For Jetstream, the cursor that is asked for. */
  readonly id?: string;
  /** For a dial, the failures before it. For a page, its events. For a commit, its records. */
  readonly count?: number;
  readonly gap?: Omit<GapItem<number | string | undefined>, keyof ItemBase | "type">;
  /** For a close or a commit that was a failure. */
  readonly error?: RestitchError;
}

export interface Observable<T> {
  get(): T;
  /** Calls the listener now and on each change. Returns the way to stop. */
  subscribe(listener: (value: T) => void): () => void;
}

export interface Stats {
  reconnects: number;
  events: number;
  duplicates: number;
  gaps: number;
  pagesRead: number;
  pagesShared: number;
  badFrames: number;
  badEvents: number;
  /** How old the latest event was when it arrived. */
  lagMs: number;
  buffered: number;
  bufferedBytes: number;
  rememberedIds: number;
  /** Unix milliseconds. */
  lastCommitAt?: number;
}
