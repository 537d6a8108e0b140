// The interface of `src/lib.rs`, which is the same in every protocol's build.

import type { DeviceSignal } from "./types.ts";

export const Next = { yield: -1, wait: -2, done: -3 } as const;
export const Outcome = { ack: 0, discard: 1, retry: 2, replay: 3, stop: 4 } as const;

/** Whoever waits for a request's answer. The core keeps it until then. */
export interface Waiter {
  resolve(value: never): void;
  reject(error: unknown): void;
}

/** `Share` in the core's `api/sharing.rs` explains each. */
export type ShareStep =
  | "position"
  | "deliver"
  | "follow"
  | "pull"
  | "regroup"
  | "leave"
  | "adoptOutbox"
  | "waitBehind"
  | "addResult";

export interface Core {
  opened(socket: number, canPause: boolean, canPing: boolean): void;
  text(socket: number, utf8: Uint8Array): void;
  binary(socket: number, bytes: Uint8Array): void;
  heartbeat(socket: number): void;
  closed(socket: number, code: number, reason: string, status?: number, headerLines?: string): void;
  timer(): void;
  signal(name: DeviceSignal): void;
  addRecord(key: string, value: Uint8Array): void;
  nameLost(prefix: string): void;
  resolve(call: number, name: string, text?: string): void;
  reject(call: number, message: string, code?: string, status?: number): void;
  runChecks(): void;
  call(name: string, args: string): unknown;
  request(name: string, args: string, waiter: Waiter): number | undefined;
  share(
    step: ShareStep,
    sub: number,
    text: string,
    bytes: Uint8Array,
    waiter: Waiter,
  ): number | undefined;
  next(sub: number): number;
  setKey(sub: number, token: number, key: string): void;
  settle(sub: number, token: number, outcome: number, message?: string): void;
  free(): void;
}

/** What `src/custom.rs` adds to the custom protocol's build. */
export interface CustomCore extends Core {
  responded(socket: number, status: number, headerLines: string): void;
  decoded(socket: number, jsonLines: Uint8Array): void;
  notDecoded(socket: number, cause: string): void;
  notEncoded(socket: number, text: string, cause: string): void;
}

/** What `src/jetstream.rs` adds to the Jetstream builds. */
export interface JetstreamCore extends Core {
  parsed(socket: number, frames: object[], utf8: Uint8Array, numbers: Float64Array): void;
}

export interface JetstreamModule extends CoreModule {
  eventText(frame: string): string;
}

export interface CoreModule {
  Core: new (protocol: string, options: string, seed: bigint, host: object) => Core;
  checkpointText(steps: Uint8Array): string;
  /** The release and a digest of its source. */
  build: string;
}

/** What `src/nostr.rs` adds to the Nostr build. */
export interface NostrStatics {
  normalizeUrl(text: string): string;
}
