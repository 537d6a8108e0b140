// What a component asks for, and which events of a list still belong to that.

import { argumentsJson } from "../arguments.ts";
import { messageOf } from "../errors.ts";
import type { NostrEvent } from "../nostr/types.ts";

type Fields = Record<string, unknown>;

export interface ListedEvent {
  readonly id: string;
  readonly event: unknown;
  readonly topic?: string;
}

/** A wrong value must not throw in a render. `subscribe` refuses it, which sets the hook's error. */
export function identityOf(value: unknown): string {
  try {
    return argumentsJson(value);
  } catch (error) {
    return JSON.stringify([null, null, messageOf(error)]);
  }
}

/** The core takes a lone value for a list of one. */
const listOf = (value: unknown): unknown[] => [value].flat();
const has = (list: unknown, test: (entry: string) => boolean): boolean =>
  list == null || listOf(list).some((entry) => test(String(entry).trim()));
const hasHex = (list: unknown, hex: string): boolean =>
  has(list, (entry) => entry.toLowerCase() === hex);

function matchesNote(filter: unknown, event: NostrEvent): boolean {
  return Object.entries(filter ?? {}).every(([field, value]) => {
    if (value == null) return true;
    if (field === "ids") return hasHex(value, event.id);
    if (field === "authors") return hasHex(value, event.pubkey);
    if (field === "kinds") return listOf(value).includes(event.kind);
    // A gift wrap is dated back at random.
    if (field === "since") return event.kind === 1059 || event.created_at >= Math.floor(value);
    if (field === "until") return event.created_at <= value;
    const isTag = (tag: string[]) =>
      `#${tag[0]}` === field &&
      has(value, (it) => it.toLowerCase() === (tag[1] ?? "").trim().toLowerCase());
    return !field.startsWith("#") || event.tags.some(isTag);
  });
}

function matchesCommit({ collections, dids, kinds }: Fields, event: unknown): boolean {
  const { did, kind, commit } = event as {
    did: string;
    kind: string;
    commit?: { collection: string };
  };
  const isIn = (name: string) =>
    name.endsWith(".*")
      ? commit!.collection.startsWith(name.slice(0, -1))
      : name === commit!.collection;
  return (
    has(dids, (it) => it === did) &&
    has(kinds, (it) => it === kind) &&
    (!commit || has(collections, isIn))
  );
}

export class Wish {
  readonly filter: unknown;
  readonly relays: unknown;
  /** Equal for equal wishes. */
  readonly key: string;
  /** The part of it that only a server can judge an event by. */
  readonly search: string;
  /** How many events a Nostr first load is sure to bring whole. */
  readonly limit?: number;
  readonly matches: (item: ListedEvent) => boolean;

  constructor(protocol: string | undefined, filter: unknown, relays: unknown) {
    [this.filter, this.relays, this.key] = [filter, relays, identityOf([filter, relays])];
    const [plain, routes] = JSON.parse(this.key) as [unknown, unknown];
    const filters = protocol === "nostr" ? listOf(plain).map((it) => Object(it) as Fields) : [];
    const narrowings =
      routes && typeof routes === "object" && !Array.isArray(routes) ? Object.values(routes) : [{}];
    const limits = filters.map(({ limit }) => limit).filter((limit) => typeof limit === "number");
    this.limit = limits.length > 0 ? Math.min(...limits) : undefined;
    this.search = filters.flatMap(({ search }) => search ?? []).join();
    this.matches = (item) => {
      if (protocol === "jetstream") return matchesCommit(Object(plain), item.event);
      if (protocol !== "nostr")
        return has(plain, (topic) => !item.topic || topic === item.topic.trim());
      const matches = (filter: unknown) => matchesNote(filter, item.event as NostrEvent);
      return filters.some(matches) && narrowings.some(matches);
    };
  }
}
