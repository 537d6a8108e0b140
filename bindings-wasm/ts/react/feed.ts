// One subscription and its list, for all the components that use it.

import { RestitchError } from "../errors.ts";
import type { QueryOptions, QueryResult } from "../nostr/types.ts";
import { EVERY_TAB } from "../site.ts";
import type { Subscription } from "../subscription.ts";
import type { HandlerContext, SubscribeOptions, SubscriptionStatus } from "../types.ts";
import { Coverage, lastErrorOf } from "./coverage.ts";
import { type AnyItem, isFor, newestFirst, type Row, Rows } from "./rows.ts";
import { identityOf, type Wish } from "./wish.ts";

const PAGE_WITHOUT_LIMIT = 50;
/** The most that a query gives. */
const LONGEST_PAGE = 5000;
/** Where a stored list keeps its `Extent`. */
const EXTENT = "extent";

type AnySubscription = Subscription<AnyItem, unknown> & {
  update(filter: unknown, options?: object): void;
};

export interface FeedClient {
  readonly protocol: string;
  subscribe(filter: unknown, options: object): AnySubscription;
  query(filter: unknown, options: QueryOptions): Promise<QueryResult>;
}

/** A mounted component. */
export interface User {
  wish: Wish;
  maxItems: number;
  onItem?(item: never, context: HandlerContext): unknown;
  show(state: FeedState): void;
}

export interface FeedState {
  /** The key of the wish that it follows. */
  readonly wish?: string;
  readonly events: readonly Row[];
  readonly gaps: readonly Row[];
  /** No Nostr event from this date on is missing. Zero if that holds for all, and nothing until it is known. */
  readonly floor?: number;
  /** How many of the events that were shown before the wish changed still belong to it. */
  readonly kept?: number;
  readonly caughtUp: boolean;
  readonly loadingOlder: boolean;
  readonly olderError?: RestitchError;
  readonly error?: RestitchError;
  readonly status?: SubscriptionStatus;
}

interface Extent {
  wish: string;
  floor?: number;
  relays: string[];
}

export const NO_FEED: FeedState = { events: [], gaps: [], caughtUp: false, loadingOlder: false };

export class Feed {
  /** Equal for equal options. */
  readonly key: string;
  state: FeedState = NO_FEED;
  readonly #client: FeedClient;
  readonly #options: SubscribeOptions & { values?: unknown };
  readonly #isNostr: boolean;
  #users: User[] = [];
  readonly #coverage = new Coverage();
  #next: FeedState = NO_FEED;
  #rows: Rows;
  #wish?: Wish;
  #sub?: AnySubscription;
  /** The list may be this long, since the user has asked for older events. */
  #extended = 0;
  /** Its name has a position and no list, so no first load will fill that. */
  #lacksList = false;
  #storedExtent = "";
  #isDue = false;

  constructor(client: FeedClient, options: SubscribeOptions) {
    [this.#client, this.#options, this.key] = [client, options, identityOf(options)];
    this.#isNostr = client.protocol === "nostr";
    this.#rows = new Rows(this.#isNostr, options.name != null);
  }

  get #basis(): string {
    return this.#isNostr ? this.#wish!.search : identityOf(this.#options.values);
  }

  /** Follows the users' wish, and returns those who have that. While one still wants the present one, it stays. */
  serve(users: User[]): User[] {
    const wish = (users.find((user) => user.wish.key === this.#wish?.key) ?? users[0])?.wish;
    this.#users = users.filter((user) => user.wish.key === wish?.key);
    if (!wish) this.#close();
    else if (wish.key !== this.#wish?.key) this.#follow(wish);
    this.#change({});
    return this.#users;
  }

  #follow(wish: Wish): void {
    // An update cannot go back to the client's own relays.
    if (this.#wish?.relays != null && wish.relays == null) this.#close();
    this.#wish = wish;
    const { floor, kept: before = 0 } = this.#next;
    const kept =
      floor === undefined ? Math.min(before, this.#wanted().length) : this.#countFrom(floor);
    this.#change({
      wish: wish.key,
      floor: undefined,
      kept,
      caughtUp: false,
      error: undefined,
      olderError: undefined,
      loadingOlder: false,
    });
    try {
      if (this.#sub)
        this.#sub.update(wish.filter, wish.relays == null ? undefined : { relays: wish.relays });
      else this.#open(wish);
    } catch (error) {
      return this.#change({ error: error as RestitchError });
    }
    this.#extended = kept;
    // A failure reaches `run` too.
    this.#sub!.caughtUp().then(
      () => this.#wish === wish && this.#noteCaughtUp(wish),
      () => {},
    );
  }

  #open(wish: Wish): void {
    // A handler may have effects, which a name is there to have once.
    const isOnlyShown = this.#users.every((user) => !user.onItem);
    const options = { ...this.#options, relays: wish.relays, [EVERY_TAB]: isOnlyShown };
    const sub = (this.#sub = this.#client.subscribe(wish.filter, options));
    const change = (state: Partial<FeedState>) => this.#sub === sub && this.#change(state);
    if (options.name != null) sub.recall((texts) => this.#sub === sub && this.#restore(texts));
    sub.status.subscribe((status) => change({ status }));
    sub
      .run((item, context) => this.#handle(sub, item, context))
      .catch((error) => change({ error, status: sub.status.get() }))
      .finally(() => this.#sub === sub && (this.#sub = undefined));
  }

  #restore(texts: Record<string, string>): void {
    this.#rows = new Rows(this.#isNostr, true);
    this.#rows.restore(texts);
    const extent = JSON.parse((this.#storedExtent = texts[EXTENT] ?? "null")) as Extent | null;
    const isSame = extent?.wish === this.#wish!.key;
    this.#lacksList = !extent;
    this.#extended = isSame && this.#isNostr ? this.#wanted().length : 0;
    this.#coverage.relays = extent?.relays ?? [];
    this.#change({ floor: isSame ? extent.floor : undefined });
  }

  #handle(sub: AnySubscription, item: AnyItem, context: HandlerContext): unknown {
    const add = (): void => {
      if (item.source === "initial") this.#lacksList = false;
      if (item.type === "caughtUp" || (this.#sub ?? sub) !== sub) return;
      // An event that was on its way at an update may be for the wish before.
      this.#rows.add(item, this.#basis, this.#next.caughtUp ? this.#wish!.key : undefined);
      this.#save(sub);
      this.#change({});
    };
    const results = this.#users.map((user) => user.onItem?.(item as never, context));
    return results.some(Boolean) ? Promise.all(results).then(add) : add();
  }

  #wanted(): Row[] {
    return this.#rows.events.filter((row) => isFor(this.#wish!, row));
  }

  #countFrom(floor: number): number {
    return this.#wanted().filter(({ date }) => date >= floor).length;
  }

  #noteCaughtUp({ limit }: Wish): void {
    this.#change({ caughtUp: true });
    if (!this.#isNostr) return;
    const { floor, kept = 0 } = this.#next;
    // Dedupe keeps back what an earlier search, or a run without a list, has had.
    const isHeldBack =
      this.#lacksList || this.#rows.events.some((row) => row.basis !== this.#basis);
    if (isHeldBack || kept > (limit ?? Infinity)) return void this.#loadPage(undefined, kept);
    if (floor !== undefined || !this.#sub) return;
    this.#coverage.begin(this.#sub.status.get());
    // Each relay's first load ends elsewhere. Below this event, one relay's may be here without another's.
    const last = limit === undefined ? undefined : this.#wanted().sort(newestFirst)[limit - 1];
    this.#change({ floor: limit === 0 ? Math.floor(Date.now() / 1000) : (last?.date ?? 0) });
  }

  get #pageLength(): number {
    return this.#wish!.limit || PAGE_WITHOUT_LIMIT;
  }

  /** A relay that comes up late brings only its newest page, which may end above the floor. */
  #readLateRelays(): void {
    const { floor, caughtUp, loadingOlder, status } = this.#next;
    const isWhole = floor === 0 && this.#wish!.limit === undefined;
    if (floor === undefined || isWhole || !caughtUp || loadingOlder) return;
    const shown = this.#countFrom(floor);
    if (this.#coverage.hasNewcomer(status) && shown > 0) void this.#loadPage(undefined, shown);
  }

  async loadOlder(): Promise<void> {
    const { floor, loadingOlder, olderError, status } = this.#next;
    if (loadingOlder || !(floor || olderError)) return;
    // The floor's own second is read again, since a page may have ended within it.
    const before = floor && this.#coverage.late(status).length === 0 ? floor + 1 : undefined;
    const known =
      floor === undefined ? 0 : this.#countFrom(floor) - this.#countFrom(before ?? Infinity);
    this.#extended = Math.max(
      this.#extended,
      this.#countFrom(floor ?? Infinity) + this.#pageLength,
    );
    await this.#loadPage(before, known + this.#pageLength);
  }

  /** Moves the floor to the page's end. The relays that do not answer are read again when they are back. */
  async #loadPage(before: number | undefined, length: number): Promise<void> {
    const wish = this.#wish!;
    const limit = Math.min(Math.max(length, this.#pageLength), LONGEST_PAGE);
    this.#change({ loadingOlder: true, olderError: undefined });
    let outcome: Partial<FeedState>;
    try {
      const relays = wish.relays as QueryOptions["relays"];
      const page = await this.#client.query(wish.filter, { before, limit, relays });
      if (this.#wish !== wish) return;
      outcome = this.#takePage(page, before === undefined);
    } catch (error) {
      outcome = { olderError: error as RestitchError };
    }
    if (this.#wish === wish) this.#change({ ...outcome, loadingOlder: false });
  }

  #takePage(page: QueryResult, isNewest: boolean): Partial<FeedState> {
    const { events, unreachable } = page;
    const { status } = this.#next;
    for (const event of events)
      this.#rows.addQueried(event, page.seenOn[event.id]?.[0], this.#basis, this.#wish!.key);
    this.#rows.drop((row) => row.basis !== this.#basis);
    const message = `no whole page came from ${unreachable.join(", ") || "a relay"}`;
    const olderError = page.complete
      ? undefined
      : (lastErrorOf(status, unreachable[0] ?? "") ?? new RestitchError("not-connected", message));
    const isCut = !page.complete && unreachable.length === 0;
    if (isCut || !this.#coverage.notePage(status, unreachable, isNewest)) return { olderError };
    this.#lacksList = false;
    return { olderError, floor: page.next ? events.at(-1)!.created_at : 0 };
  }

  /** Publishes one new state for all that changes in one go. */
  #change(state: Partial<FeedState>): void {
    this.#next = { ...this.#next, ...state };
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() => {
      this.#isDue = false;
      if (this.#users.length === 0) return;
      this.#trim();
      this.#readLateRelays();
      this.#save(this.#sub);
      this.state = this.#next = {
        ...this.#next,
        events: [...this.#rows.events],
        gaps: [...this.#rows.gaps],
      };
      for (const user of this.#users) user.show(this.state);
    });
  }

  #trim(): void {
    const most = Math.max(...this.#users.map((user) => user.maxItems));
    const wanted = new Set(this.#wanted());
    const others = this.#rows.events.filter((row) => !wanted.has(row));
    // A Nostr subscription does not repeat them if its filter comes back to them, so they stay out of sight.
    if (!this.#next.error) this.#rows.trim(others, this.#isNostr ? most : 0);
    if (!this.#isNostr) this.#rows.drop((row) => row.basis !== this.#basis);
    this.#rows.trim(this.#rows.gaps, most);
    const oldest = this.#rows.trim([...wanted], Math.max(most, this.#extended));
    const { floor } = this.#next;
    if (oldest && floor !== undefined)
      this.#next = { ...this.#next, floor: Math.max(floor, oldest) };
  }

  /** An item is stored in the commit that moves the position past it, or an earlier one. */
  #save(sub: AnySubscription | undefined): void {
    const changes = this.#rows.takeChanges();
    const extent = JSON.stringify({
      wish: this.#wish!.key,
      floor: this.#next.floor,
      relays: this.#coverage.relays,
    } satisfies Extent);
    // Nothing is known of the stored one until it has been read.
    if (this.#storedExtent && !this.#lacksList && extent !== this.#storedExtent)
      changes[EXTENT] = this.#storedExtent = extent;
    if (Object.keys(changes).length > 0) sub?.keep(changes);
  }

  #close(): void {
    // `run` rejects with the same error.
    this.#sub?.close().catch(() => {});
    this.#sub = undefined;
  }
}
