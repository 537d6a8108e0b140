// One subscription and its list, for all the components that use it.

import { RestitchError } from "../errors.ts";
import type { QueryOptions, QueryResult } from "../nostr/types.ts";
import { EVERY_TAB } from "../site.ts";
import type { Subscription } from "../subscription.ts";
import type { HandlerContext, SubscribeOptions, SubscriptionStatus } from "../types.ts";
import { type AnyItem, isFor, newestFirst, type Row, Rows } from "./rows.ts";
import { identityOf, type Wish } from "./wish.ts";

const PAGE_WITHOUT_LIMIT = 50;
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
  readonly caughtUp: boolean;
  readonly loadingOlder: boolean;
  readonly olderError?: RestitchError;
  readonly error?: RestitchError;
  readonly status?: SubscriptionStatus;
}

interface Extent {
  wish: string;
  floor?: number;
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
    this.#change({
      wish: wish.key,
      floor: undefined,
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
    this.#extended = 0;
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

  #noteCaughtUp({ limit }: Wish): void {
    this.#change({ caughtUp: true });
    if (!this.#isNostr) return;
    // Dedupe keeps back what an earlier search, or a run without a list, has had.
    if (this.#lacksList || this.#rows.events.some((row) => row.basis !== this.#basis)) {
      return void this.#loadPage(undefined);
    }
    // Each relay's first load ends elsewhere. Below this event, one relay's may be here without another's.
    const last = limit === undefined ? undefined : this.#wanted().sort(newestFirst)[limit - 1];
    this.#change({
      floor: this.#next.floor ?? (limit === 0 ? Math.floor(Date.now() / 1000) : (last?.date ?? 0)),
    });
  }

  async loadOlder(): Promise<void> {
    const { floor, loadingOlder, olderError } = this.#next;
    if (!loadingOlder && (floor || olderError)) await this.#loadPage(floor);
  }

  /** The floor's own second is read again, since a page may have ended within it. */
  async #loadPage(floor: number | undefined): Promise<void> {
    const wish = this.#wish!;
    const known = this.#wanted().filter(({ date }) => date === floor).length;
    const limit = known + (wish.limit || PAGE_WITHOUT_LIMIT);
    this.#change({ loadingOlder: true, olderError: undefined });
    const options = {
      before: floor && floor + 1,
      limit,
      relays: wish.relays as QueryOptions["relays"],
    };
    let outcome: Partial<FeedState>;
    try {
      const page = await this.#client.query(wish.filter, options);
      if (this.#wish !== wish) return;
      for (const event of page.events)
        this.#rows.addQueried(event, page.seenOn[event.id]?.[0], this.#basis, wish.key);
      this.#rows.drop((row) => row.basis !== this.#basis);
      this.#extended = Math.max(this.#extended, floor ? this.#wanted().length : 0);
      if (!page.complete)
        throw new RestitchError(
          "not-connected",
          `no whole page came from ${page.unreachable.join(", ") || "a relay"}`,
        );
      this.#lacksList = false;
      outcome = { floor: page.next ? page.events.at(-1)!.created_at : 0 };
    } catch (error) {
      outcome = { olderError: error as RestitchError };
    }
    if (this.#wish === wish) this.#change({ ...outcome, loadingOlder: false });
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
