// Gives each mounted component its feed. Those with one name on one client get the same.

import { invalid } from "../errors.ts";
import type { SubscribeOptions } from "../types.ts";
import { Feed, type FeedClient, type FeedState, NO_FEED, type User } from "./feed.ts";
import { identityOf } from "./wish.ts";

export interface Seat {
  change(props: Omit<User, "show">): void;
  loadOlder(): Promise<void>;
  leave(): void;
}

/** The components that use one name, or one that has none. */
class Table {
  readonly seats = new Map<User, SubscribeOptions>();
  feed?: Feed;
  readonly #client: FeedClient;
  readonly #onEmpty: () => void;
  #isDue = false;

  constructor(client: FeedClient, onEmpty: () => void) {
    [this.#client, this.#onEmpty] = [client, onEmpty];
  }

  /** Never at once, so that StrictMode's trial mount, or one component taking another's place, costs nothing. */
  reviewSoon(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() => {
      this.#isDue = false;
      this.#review();
    });
  }

  #review(): void {
    const fitting = (feed: Feed) =>
      [...this.seats]
        .filter(([, options]) => identityOf(options) === feed.key)
        .map(([user]) => user);
    if (this.feed && fitting(this.feed).length === 0) {
      this.feed.serve([]);
      this.feed = undefined;
    }
    const [first] = this.seats.values();
    if (!first) return this.#onEmpty();
    const feed = (this.feed ??= new Feed(this.#client, first));
    const served = feed.serve(fitting(feed));
    const error = () =>
      invalid("name", "is in use by another component with a different filter or options");
    for (const user of this.seats.keys())
      if (!served.includes(user)) user.show({ ...NO_FEED, error: error() });
  }
}

const tables = /* @__PURE__ */ new WeakMap<FeedClient, Map<string, Table>>();

/** What a name's components show now, which one that joins them can show in its first render. */
export function stateUnder(client: FeedClient, options: SubscribeOptions): FeedState | undefined {
  const feed = tables.get(client)?.get(options.name!)?.feed;
  return feed?.key === identityOf(options) ? feed.state : undefined;
}

export function takeSeat(client: FeedClient, options: SubscribeOptions, user: User): Seat {
  const { name } = options;
  const named = tables.get(client) ?? new Map<string, Table>();
  const table = named.get(name!) ?? new Table(client, () => named.delete(name!));
  if (name != null) tables.set(client, named.set(name, table));
  table.seats.set(user, options);
  table.reviewSoon();
  return {
    change(props) {
      if (props.wish !== user.wish || props.maxItems !== user.maxItems) table.reviewSoon();
      Object.assign(user, props);
    },
    loadOlder: async () => table.feed?.loadOlder(),
    leave() {
      table.seats.delete(user);
      table.reviewSoon();
    },
  };
}
