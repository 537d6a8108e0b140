// A feed's events and gaps, and their form in the store.

import type { NostrEvent } from "../nostr/types.ts";
import type { ListedEvent, Wish } from "./wish.ts";

export interface AnyItem extends Partial<ListedEvent> {
  readonly type: string;
  readonly redelivered?: boolean;
  readonly source?: string;
  readonly raw?: string;
  readonly server?: string;
  readonly cursor?: string;
}

export interface Row {
  /** Its place in the order of arrival, and its key in the store. */
  readonly place: number;
  /** A Nostr catch-up arrives newest first, so only there does arrival not tell an event's age. */
  readonly date: number;
  readonly item: AnyItem;
  /** What it came for: `Wish.search` and the subscription's `values`. */
  readonly basis: string;
  /** The wish that it came for. A server's own answer to that needs no second opinion. */
  readonly wish?: string;
}

const nothing = (): void => {};

/** An item that comes from the store or from a query, and so has nothing to acknowledge. */
function settledItem(fields: AnyItem, isNostr: boolean): AnyItem {
  const settled = { redelivered: true, checkpoint: "", ack: nothing, discard: nothing, ...fields };
  if (fields.type !== "event") return settled;
  return {
    source: "journal",
    ...settled,
    event: JSON.parse(fields.raw!),
    ...(isNostr && { relay: fields.server }),
  };
}

export const newestFirst = (a: Row, b: Row): number =>
  b.date - a.date ||
  (a.date > 0 && a.item.id !== b.item.id ? (a.item.id! < b.item.id! ? -1 : 1) : b.place - a.place);

export const isFor = (wish: Wish, row: Row): boolean =>
  row.wish === wish.key || wish.matches(row.item as ListedEvent);

export class Rows {
  /** In order of arrival. */
  events: Row[] = [];
  gaps: Row[] = [];
  readonly #isNostr: boolean;
  readonly #ids = new Map<string, Row>();
  #nextPlace = 0;
  /** Nothing if it is not stored. */
  #changes?: Record<string, string | null>;

  constructor(isNostr: boolean, isStored: boolean) {
    this.#isNostr = isNostr;
    this.#changes = isStored ? {} : undefined;
  }

  restore(texts: Record<string, string>): void {
    // An object lists keys that are whole numbers in their order.
    for (const [place, text] of Object.entries(texts).filter(([key]) => /^\d+$/.test(key))) {
      const { basis, ...fields } = JSON.parse(text) as AnyItem & { basis: string };
      this.#nextPlace = Number(place);
      this.#push(settledItem(fields, this.#isNostr), basis);
    }
  }

  #push(item: AnyItem, basis: string, wish?: string): Row {
    const date = this.#isNostr && item.type === "event" ? (item.event as NostrEvent).created_at : 0;
    const row = { place: this.#nextPlace++, date, item, basis, wish };
    (item.type === "event" ? this.events : this.gaps).push(row);
    if (item.id) this.#ids.set(item.id, row);
    return row;
  }

  add(item: AnyItem, basis: string, wish?: string): void {
    // Only Nostr's ids are sure to be unique for good.
    const known = (this.#isNostr || item.redelivered) && this.#ids.get(item.id!);
    if (known && known.basis === basis) return;
    if (known) this.drop((row) => row === known);
    const { place } = this.#push(item, basis, wish);
    if (!this.#changes) return;
    const { type, id, server, topic, cursor, raw } = item;
    const fields =
      type === "event"
        ? { type, id, server, topic, cursor, raw }
        : { ...item, redelivered: undefined };
    this.#changes[place] = JSON.stringify({ ...fields, basis });
  }

  addQueried(event: NostrEvent, server: string | undefined, basis: string, wish: string): void {
    const fields = {
      type: "event",
      id: event.id,
      server,
      raw: JSON.stringify(event),
      source: "initial",
      redelivered: false,
    };
    this.add(settledItem(fields, true), basis, wish);
  }

  drop(isDropped: (row: Row) => boolean): void {
    const stays = (row: Row): boolean => {
      if (!isDropped(row)) return true;
      if (this.#ids.get(row.item.id!) === row) this.#ids.delete(row.item.id!);
      if (this.#changes) this.#changes[row.place] = null;
      return false;
    };
    [this.events, this.gaps] = [this.events.filter(stays), this.gaps.filter(stays)];
  }

  /** Drops all but the newest of these. Returns the date of the oldest that stays, if any went. */
  trim(rows: Row[], count: number): number | undefined {
    if (rows.length <= count) return undefined;
    const byAge = [...rows].sort((a, b) => b.date - a.date || b.place - a.place);
    const dropped = new Set(byAge.splice(Math.floor(count)));
    this.drop((row) => dropped.has(row));
    return byAge.at(-1)?.date;
  }

  /** What the store must be told since the last call. */
  takeChanges(): Record<string, string | null> {
    const changes = this.#changes ?? {};
    this.#changes &&= {};
    return changes;
  }
}
