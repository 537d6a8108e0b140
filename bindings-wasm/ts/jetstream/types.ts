import type { CaughtUpItem, ConnectOptions, EventItem, GapItem } from "../types.ts";
import type { Compression } from "./compression.ts";

export interface JetstreamOptions extends ConnectOptions {
  /** Instances of one stream, tried in turn. A bare host gets the path of `wire`. */
  urls: string | URL | readonly (string | URL)[];
  /** For URLs without a path. `"legacy"` and `"v1"` share a path, and are told apart by their frames. */
  wire?: "legacy" | "v1" | "v2";
  /** How far to rewind on another instance, whose clock and order differ. */
  failoverRewindMs?: number;
  /** How long the servers keep events. Only used to suspect a gap before any event has arrived. */
  retentionMs?: number;
  /** Pass `zstd()` from `restitch/zstd` to get compressed frames. */
  compression?: Compression;
}

export type JetstreamKind = JetstreamEvent["kind"];

/** Leave a list out to match everything. An empty list matches nothing. */
export interface JetstreamFilter {
  /** NSIDs, or prefixes such as `app.bsky.feed.*`. They restrict commits only. */
  collections?: readonly string[];
  dids?: readonly string[];
  kinds?: readonly JetstreamKind[];
  /** Where a first run starts, in Unix microseconds. The default is now. */
  cursor?: number;
}

interface EventBase {
  did: string;
  /** When the instance saw it, in Unix microseconds. */
  time_us: number;
  /** The instance's sequence number, where it has one. */
  cursor?: number;
}

interface CommitBase {
  rev: string;
  collection: string;
  rkey: string;
}

export interface CommitEvent<R = Record<string, unknown>> extends EventBase {
  kind: "commit";
  commit:
    | (CommitBase & { operation: "create" | "update"; record: R; cid: string })
    | (CommitBase & { operation: "delete" });
}

export interface IdentityEvent extends EventBase {
  kind: "identity";
  identity: { did: string; seq: number; time: string; handle?: string };
}

export interface AccountEvent extends EventBase {
  kind: "account";
  account: { did: string; seq: number; time: string; active: boolean; status?: string };
}

/** v2 only: the repository diverged, and replacement creates follow. */
export interface SyncEvent extends EventBase {
  kind: "sync";
  sync: { did: string; seq: number; time: string; rev?: string };
}

/** The same shape on every wire. `R` is the type of a commit's record. */
export type JetstreamEvent<R = Record<string, unknown>> =
  CommitEvent<R> | IdentityEvent | AccountEvent | SyncEvent;

/** A gap's range is in Unix microseconds. */
export type JetstreamItem<R = Record<string, unknown>> =
  EventItem<JetstreamEvent<R>> | GapItem | CaughtUpItem;
