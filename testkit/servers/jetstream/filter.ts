import { parseJson } from "../parse-json.ts";
import type { JetstreamEvent } from "./event-log.ts";
import type { Wire } from "./wire.ts";

/** An empty list restricts nothing. */
export interface StreamFilter {
  collections: string[];
  dids: string[];
  kinds: string[];
  maxMessageSizeBytes: number;
}

const KINDS = ["commit", "identity", "account", "sync"];
const COLLECTION = /^[a-z][a-z0-9-]*(\.[a-z0-9-]+)+\.(\*|[a-z][a-z0-9]*)$/i;

export function matches(filter: StreamFilter, event: JetstreamEvent): boolean {
  const { collections, dids, kinds } = filter;
  if (kinds.length > 0 && !kinds.includes(event.kind)) return false;
  if (dids.length > 0 && !dids.includes(event.did)) return false;
  const collection = event.commit?.collection;
  if (collection === undefined || collections.length === 0) return true;
  return collections.some((wanted) =>
    wanted.endsWith(".*") ? collection.startsWith(wanted.slice(0, -1)) : collection === wanted,
  );
}

/** Returns the filter, or what is wrong with it. */
export function filterFromQuery(wire: Wire, query: URLSearchParams): StreamFilter | string {
  const v2 = wire === "v2";
  if (v2 && query.get("compress") === "true") return "compress=true is not supported";
  if (v2 && [...query.keys()].some((name) => name.startsWith("wanted"))) {
    return "wanted* parameters belong to /subscribe";
  }
  return validated({
    collections: query.getAll(v2 ? "collections" : "wantedCollections"),
    dids: query.getAll(v2 ? "dids" : "wantedDids"),
    kinds: v2 ? query.getAll("kinds") : [],
    maxMessageSizeBytes: Number(query.get("maxMessageSizeBytes") ?? 0),
  });
}

/** Returns the filter of an `options_update` message, or what is wrong with it. */
export function filterFromUpdate(text: string): StreamFilter | string {
  const message = parseJson(text) as { type?: unknown; payload?: Record<string, unknown> } | null;
  if (message?.type !== "options_update" || !message.payload) return "not an options_update";
  const { wantedCollections = [], wantedDids = [], maxMessageSizeBytes = 0 } = message.payload;
  if (!Array.isArray(wantedCollections) || !Array.isArray(wantedDids)) return "expected lists";
  return validated({
    collections: wantedCollections.map(String),
    dids: wantedDids.map(String),
    kinds: [],
    maxMessageSizeBytes: Number(maxMessageSizeBytes),
  });
}

function validated(filter: StreamFilter): StreamFilter | string {
  const { collections, dids, kinds } = filter;
  if (collections.length > 100) return "too many collections";
  if (dids.length > 10_000) return "too many DIDs";
  if (!collections.every((name) => COLLECTION.test(name))) return "invalid collection";
  if (!dids.every((did) => /^did:[a-z]+:.+/.test(did))) return "invalid DID";
  if (!kinds.every((kind) => KINDS.includes(kind))) return "unknown kind";
  if (collections.length > 0 && kinds.length > 0 && !kinds.includes("commit")) {
    return "collections apply to commits, which kinds excludes";
  }
  return filter;
}
