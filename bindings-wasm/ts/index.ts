// What every protocol shares. It loads no wasm.

export { type ErrorCode, type ErrorDetails, RestitchError } from "./errors.ts";
export { memoryStore, type Store, type StoreRecord } from "./store.ts";
export type { Client } from "./client.ts";
export type { Outbox, WaitingWrite } from "./outbox.ts";
export type { Handler } from "./run.ts";
export type { Stream, Subscription } from "./subscription.ts";
export type * from "./types.ts";
