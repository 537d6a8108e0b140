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

/** A JSON pointer such as `/data/id`, or the name of a top-level member. */
export type Pointer = string;

/**
 * Pointers and the values that they must have; a list passes if any entry does. `"*"` stands for any
 * value, `null` for none and `"{topic}"` for the topic asked about. A string is a whole text frame.
 */
export type Match =
  string | Record<Pointer, unknown> | readonly (string | Record<Pointer, unknown>)[];

/** JSON with `{name}` placeholders in its strings, or a plain text frame without any. */
export type Template = string | object;

export interface Exchange {
  send: Template;
  /** Recognises the answer. Not needed where `send` uses `{id}` and `replyId` is set. */
  reply?: Match;
}

export interface CallExchange extends Exchange {
  /** The part of the reply that the app gets. */
  data?: Pointer;
}

/** Lets a description be imported from a JSON file, whose strings have no literal type. */
type OneOf<Names> = Names | (string & {});

/** docs/custom.md explains each member. */
export interface ProtocolDescription {
  hello?: Exchange & { epoch?: Pointer };
  reauth?: Exchange;
  subscribe?: Exchange & { head?: Pointer; epoch?: Pointer; events?: Pointer; gap?: Match };
  unsubscribe?: Exchange;
  ping?: Exchange;
  /** Answers the server's own ping. */
  pong?: { when: Match; send: Template };
  read?: CallExchange;
  write?: CallExchange;
  calls?: Record<string, CallExchange>;
  /** Where a reply carries its request's `{id}`. */
  replyId?: Pointer;
  event: {
    when?: Match;
    topic?: Pointer;
    id?: Pointer;
    cursor?: Pointer;
    epoch?: Pointer;
    data?: Pointer;
  };
  error?: { when: Match; message?: Pointer; topic?: Pointer; fatal?: Match; gap?: Match };
  ignore?: Match;
  fatalCloseCodes?: readonly number[];
  catchUp?: OneOf<CatchUp>;
  cursor?: {
    /** A `sequence` has every whole number in turn, so that a hole shows. */
    type?: OneOf<"sequence" | "number" | "time" | "opaque">;
    /** Required for `time`. */
    unit?: OneOf<"s" | "ms" | "us" | "iso">;
    /** How far before a numeric time to resume, for events that arrive out of order. */
    overlapMs?: number;
    /** The cursor that asks for all that the server has. */
    earliest?: unknown;
  };
}

export interface PageRequest {
  topic: string;
  /** The missing events lie strictly between these two. */
  after: string;
  before: string;
  limit: number;
  signal: AbortSignal;
}

export interface CustomOptions extends ConnectOptions {
  /** With `{topic}` or `{cursor}` in it, each topic gets a socket of its own. */
  url: string;
  protocol: ProtocolDescription;
  /** For placeholders. Those from `credentials` come first. */
  values?: Record<string, unknown>;
  /** Fills a hole in a sequence with events shaped as frames. Return JSON text to keep large numbers. */
  page?(request: PageRequest): Promise<readonly unknown[] | string>;
  /** For each awaited reply and page. */
  timeoutMs?: number;
  refreshTimeoutMs?: number;
}

export type Topics = string | readonly string[] | undefined;

export interface CustomSubscribeOptions extends SubscribeOptions {
  catchUp?: CatchUp;
  /** Where a first run starts. The default is now. */
  cursor?: string | number | bigint;
  /** `"latest"` holds only the newest event of each topic for a slow app. */
  keep?: Keep;
}

export interface TopicEventItem<E> extends EventItem<E> {
  readonly topic: string;
  /** As text, so that no digit is lost. Empty if the event has none. */
  readonly cursor: string;
}

/** A gap has no bound on a side where none is known. */
export type CustomItem<E = unknown> =
  TopicEventItem<E> | GapItem<string | undefined> | CaughtUpItem;

export interface WriteOptions extends CallOptions {
  /** Store the write first, and send it when connected, also after a restart. */
  outbox?: boolean;
  /** Names the write in `results()` and as `{writeId}`. The default is random. */
  id?: string;
}

export interface CallResult<R = unknown> {
  id: string;
  /** It waits in the outbox, and its final result will come through `client.results()`. */
  queued: boolean;
  /** Absent where no reply is described. */
  reply?: R;
  /** The reply's JSON, with every digit of its numbers. */
  raw?: string;
}
