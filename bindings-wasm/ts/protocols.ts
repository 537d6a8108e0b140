// The built-in descriptions for `restitch/custom`. It loads no wasm, and each call makes a fresh copy.

import type { ProtocolDescription } from "./custom/description.ts";
import { invalid } from "./errors.ts";
import * as presets from "./generated/presets.ts";

export type { ProtocolDescription };

export interface SocketIoOptions {
  /** Where the server listens. The default is `/socket.io`. */
  path?: string;
}

export interface GraphqlWsOptions {
  /** A JSON pointer to the cursor in a result's `data`, such as `/ticks/n`. */
  cursor?: string;
  /** The variable that takes the cursor back. */
  resumeWith?: string;
}

/** Puts each option among the description's `values`, under the name that `valueNames` gives it. */
function configured(
  description: ProtocolDescription,
  options: unknown,
  valueNames: Record<string, string> = {},
): ProtocolDescription {
  if (options == null) return description;
  if (typeof options !== "object" || Array.isArray(options)) {
    throw invalid("options", "must be an object");
  }
  for (const [option, value] of Object.entries(options)) {
    if (value == null) continue;
    if (!Object.hasOwn(valueNames, option)) {
      const known = Object.keys(valueNames).join(" and ") || "none";
      throw invalid(option, `is not a known option; this preset takes ${known}`);
    }
    if (typeof value !== "string") throw invalid(option, "must be a string");
    (description.values ??= {})[valueNames[option]!] = value;
  }
  return description;
}

/** Server-Sent Events. A topic is an event's name. */
export function sse(): ProtocolDescription;
export function sse(options?: unknown): ProtocolDescription {
  return configured(presets.sse(), options);
}

/** A JSON stream of a Durable Streams server. */
export function durableStreams(): ProtocolDescription;
export function durableStreams(options?: unknown): ProtocolDescription {
  return configured(presets.durableStreams(), options);
}

/** Socket.IO 4. A topic is an event's name, and the URL's path is the namespace. */
export function socketIo(options?: SocketIoOptions): ProtocolDescription {
  return configured(presets.socketIo(), options, { path: "path" });
}

/** Centrifuge's JSON protocol. A topic is a channel. */
export function centrifuge(): ProtocolDescription;
export function centrifuge(options?: unknown): ProtocolDescription {
  return configured(presets.centrifuge(), options);
}

/** tRPC 11 over WebSocket. A topic is a procedure's path. */
export function trpc(): ProtocolDescription;
export function trpc(options?: unknown): ProtocolDescription {
  return configured(presets.trpc(), options);
}

/** GraphQL subscriptions over `graphql-transport-ws`. It resumes only if it has both options. */
export function graphqlWs(options?: GraphqlWsOptions): ProtocolDescription {
  return configured(presets.graphqlWs(), options, { cursor: "cursorAt", resumeWith: "resumeWith" });
}
