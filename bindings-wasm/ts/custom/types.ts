// The options, items and results of a custom client.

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
import type { ProtocolDescription } from "./description.ts";

/** Translates a wire that is not JSON. docs/javascript.md says how bytes and large numbers cross. */
export interface Codec {
  /** The frames in one message. A throw costs that message alone, with a gap. */
  decode(data: string | Uint8Array): readonly unknown[];
  /** The message for one frame. Without it, frames are sent as JSON text. */
  encode?(frame: unknown): string | Uint8Array;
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
  /** Sent with every dial. A browser can send them for an event stream, but not for a WebSocket. */
  headers?: Record<string, string>;
  /** For a WebSocket whose messages are not JSON. */
  codec?: Codec;
  /** Makes the requests of an event stream, in place of the runtime's own. */
  fetch?(url: string, init: RequestInit): Promise<Response>;
  /** A browser sends its cookies with an event stream from another origin too. */
  withCredentials?: boolean;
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
  /** For the placeholders of its own frames and URLs. They come before all others. */
  values?: Record<string, unknown>;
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

/** A write or a call in the outbox. */
export interface WaitingCall extends WaitingWrite {
  /** `"write"`, or the name of one of `protocol.calls`. */
  readonly name: string;
  /** Those of a `write` are `topic` and `value`. */
  readonly values: Record<string, unknown>;
}
