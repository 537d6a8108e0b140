// The interface of `src/lib.rs`, which is the same in every protocol's build.

import type { DeviceSignal } from "./types.ts";

export const Step = { take: -1, forget: -2, yield: -3, wait: -4, done: -5 } as const;
export const Outcome = { ack: 0, discard: 1, retry: 2, replay: 3, stop: 4 } as const;

export interface Core {
  opened(socket: number, canPause: boolean, canPing: boolean): void;
  text(socket: number, utf8: Uint8Array): void;
  binary(socket: number): void;
  heartbeat(socket: number): void;
  closed(socket: number, code: number, reason: string, status?: number, headerLines?: string): void;
  timer(): void;
  signal(name: DeviceSignal): void;
  addRecord(key: string, value: Uint8Array): void;
  resolve(call: number, text?: string): void;
  reject(call: number, message: string, code?: string, status?: number): void;
  runChecks(): void;
  request(id: number, name: string, args: string): string | undefined;
  step(sub: number): number;
  take(sub: number): void;
  setKey(sub: number, token: number, key: string): void;
  settle(sub: number, token: number, outcome: number, message?: string): void;
  free(): void;
}

export interface CoreModule {
  Core: new (protocol: string, options: string, seed: bigint, host: object) => Core;
  checkpointText(checkpoint: Uint8Array): string;
}
