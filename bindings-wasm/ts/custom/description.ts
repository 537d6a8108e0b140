// A wire, as data. docs/description.md explains each member.

import type { CatchUp } from "../types.ts";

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

export interface LoginExchange extends Exchange {
  /** Where the answer has the server's epoch. */
  epoch?: Pointer;
}

export interface SubscribeExchange extends Exchange {
  /** Where the answer has the topic's newest cursor. */
  head?: Pointer;
  epoch?: Pointer;
  /** Where the answer has the missed events. */
  events?: Pointer;
  /** Recognises an answer which says that the server could not resume. */
  gap?: Match;
  /** Recognises an answer which says that the server keeps no history of the topic. */
  noHistory?: Match;
  /** How long a topic may be silent before it is subscribed again. */
  silenceMs?: number;
}

export interface EventShape {
  /** Without it, any frame that is nothing else is an event. */
  when?: Match;
  /** Where the frame has a list of events. The other pointers then lead into each, or else into the frame. */
  each?: Pointer;
  /** Recognises an event that holds a topic's whole state, of which the others are changes. */
  snapshot?: Match;
  /** The cursor of the change before this one. */
  previous?: Pointer;
  topic?: Pointer;
  id?: Pointer;
  cursor?: Pointer;
  epoch?: Pointer;
  /** What the app gets. The default is the whole frame. */
  data?: Pointer;
}

/** Lets a description be imported from a JSON file, whose strings have no literal type. */
type OneOf<Names> = Names | (string & {});

/** docs/description.md explains each member. */
export interface ProtocolDescription {
  transport?: OneOf<"websocket" | "sse">;
  /** What to add to the app's URL. */
  address?: {
    /** Takes the place of the URL's path. */
    path?: string;
    /** The name of the placeholder that stands for the path which the app wrote. */
    pathAs?: string;
    /** With placeholders. The app's URL must not give them other values. */
    query?: Record<string, string>;
  };
  /** For every dial, with placeholders. */
  headers?: Record<string, string>;
  subprotocols?: readonly string[];
  /** A word that the value of each name must contain, for a resume to work. */
  resumeNeeds?: Record<string, string>;
  /** How messages hold frames. Several JSON values in a row need nothing here. */
  framing?: {
    /** The text that ends each frame, in both directions. */
    separator?: string;
    /** What may stand before a frame's JSON. Frames are then `{ prefix, json }`. */
    prefixes?: readonly string[];
    /** Where a message may have a list of frames. `""` is the message itself. */
    list?: Pointer;
    /** The data of a Server-Sent Event stays text even if it is JSON. */
    text?: boolean;
  };
  /** Defaults for placeholders. */
  values?: Record<string, unknown>;
  /** Where the server's frames have values that fill the placeholders of these names. */
  remember?: Record<string, Pointer>;
  /** Recognises the frame with which the server begins. The login waits for it. */
  greeting?: Match;
  hello?: LoginExchange;
  /** Takes the place of `hello` when there is a cursor for the whole connection. */
  resume?: LoginExchange;
  reauth?: Exchange;
  subscribe?: SubscribeExchange;
  unsubscribe?: Exchange;
  ping?: Exchange;
  /** Answers the server's own ping. */
  pong?: { when: Match; send: Template };
  /** How often the client sends `ping`, or without that, how often the server sends something. */
  heartbeat?: {
    /** The interval, unless the server names one. */
    intervalMs?: number;
    /** Where the greeting or the answer to the login names the interval. */
    interval?: Pointer;
    /** Where it names how late a beat may be. */
    timeout?: Pointer;
    /** The unit of those two. The default is `ms`. */
    unit?: OneOf<"s" | "ms" | "us">;
    /** The server resumes a session only once it has itself found the old socket dead. */
    blocksResume?: boolean;
  };
  read?: CallExchange;
  write?: CallExchange;
  calls?: Record<string, CallExchange>;
  /** Where a reply carries its request's `{id}`. */
  replyId?: Pointer;
  /** Where each frame of a subscription carries the `{id}` of its subscribe, in place of a topic. */
  subscribeId?: Pointer;
  /** Of several, the first that recognises a frame reads it. */
  event: EventShape | readonly EventShape[];
  /** A frame that has a cursor and no event. */
  mark?: { when: Match; cursor: Pointer };
  /** Recognises the frame that ends a replay. */
  caughtUp?: Match;
  /** Recognises the frame after which a topic has no more events. */
  end?: Match;
  /** Recognises a frame that asks for a new connection. */
  reconnect?: Match;
  error?: {
    when: Match;
    message?: Pointer;
    topic?: Pointer;
    /** Recognises an error that no retry can cure. */
    fatal?: Match;
    /** Recognises an error which says that a cursor is too old. */
    gap?: Match;
    /** Recognises one that may say so. It does if the server takes the subscribe without the cursor. */
    maybeGap?: Match;
  };
  ignore?: Match;
  /** Each is one code, or a range as `[first, last]`. */
  fatalCloseCodes?: readonly (number | readonly number[])[];
  catchUp?: OneOf<CatchUp>;
  cursor?: {
    /** A `sequence` has every whole number in turn, so that a hole shows. */
    type?: OneOf<"sequence" | "number" | "time" | "text" | "opaque">;
    /** Required for `time`. */
    unit?: OneOf<"s" | "ms" | "us" | "iso">;
    /** How far before a numeric time to resume, for events that arrive out of order. */
    overlapMs?: number;
    /** The cursor that asks for all that the server has. */
    earliest?: unknown;
    /** The cursor of a first run that names none. */
    first?: unknown;
    /** What one cursor covers. The default is one event of one topic. */
    per?: OneOf<"topic" | "connection" | "batch">;
    /** Some events have no cursor, and are delivered all the same. */
    optional?: boolean;
    /** A resume reads the last batch again, to see whether the server still has the same history. */
    verify?: boolean;
  };
}
