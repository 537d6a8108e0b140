// React hooks over any protocol's client.

import { useCallback, useEffect, useMemo, useRef, useState, useSyncExternalStore } from "react";
import type { Client } from "./client.ts";
import { invalid, type RestitchError } from "./errors.ts";
import type { Outbox, WaitingWrite } from "./outbox.ts";
import { type FeedClient, type FeedState, NO_FEED, type User } from "./react/feed.ts";
import { type Seat, stateUnder, takeSeat } from "./react/seats.ts";
import { isFor, newestFirst } from "./react/rows.ts";
import { identityOf, Wish } from "./react/wish.ts";
import type { Stream } from "./subscription.ts";
import type { HandlerContext, Status, SubscribeOptions, SubscriptionStatus } from "./types.ts";

export interface UseSubscriptionOptions<I> {
  /** How many events to keep, and how many gaps. The oldest go first. */
  maxItems?: number;
  /** The default is `"arrival"`. On Nostr, `"newestFirst"` goes by `created_at`. */
  order?: "arrival" | "newestFirst";
  /** Called once for each item, which is acknowledged and shown when this has finished. */
  onItem?(item: I, context: HandlerContext): unknown;
}

export interface SubscriptionState<I> {
  readonly events: readonly Extract<I, { type: "event" }>[];
  readonly gaps: readonly Extract<I, { type: "gap" }>[];
  /** The first catch-up for this filter has finished. */
  readonly caughtUp: boolean;
  /** Why the subscription ended, or could not start. */
  readonly error?: RestitchError;
  /** For each server: how far it has come, what it waits for, and the last error. */
  readonly status?: SubscriptionStatus;
  /** On Nostr: there may be events below the list. */
  readonly hasOlder: boolean;
  readonly loadingOlder: boolean;
  /** Why a relay's events are missing from the last page. They are added when it is back. */
  readonly olderError?: RestitchError;
  /** Adds the next page of older events to the list. It never rejects. */
  loadOlder(): Promise<void>;
}

const DEFAULT_MAX_ITEMS = 1000;
const NO_WRITES: readonly never[] = [];

const nothing = (): undefined => undefined;
const neverChanges = () => nothing;

/** The client's status. It is `undefined` without a client, and in a server render. */
export function useStatus(client: Client | null | undefined): Status | undefined {
  const status = client?.status;
  return useSyncExternalStore(status?.subscribe ?? neverChanges, status?.get ?? nothing, nothing);
}

/** The writes that wait in the client's outbox, oldest first. */
export function useOutbox<W extends WaitingWrite>(
  client: { readonly outbox: Pick<Outbox<W>, "watch"> } | null | undefined,
): readonly W[] {
  const [shown, show] = useState<[typeof client, W[]]>();
  useEffect(() => client?.outbox.watch((writes) => show([client, writes])), [client]);
  return shown && shown[0] === client ? shown[1] : NO_WRITES;
}

function eventsFor(
  { events, floor, kept = 0, wish: followed }: FeedState,
  wish: Wish,
  order: string,
): unknown[] {
  let rows = events.filter((row) => isFor(wish, row));
  if (order === "newestFirst") {
    // Below the floor, one relay's events may be here without another's.
    rows.sort(newestFirst);
    const settled = floor === undefined ? kept : rows.filter(({ date }) => date >= floor).length;
    const isKnown = floor !== undefined && followed === wish.key;
    rows = rows.slice(0, isKnown ? settled : Math.max(settled, wish.limit || Infinity));
  }
  return rows.map(({ item }) => item);
}

/**
 * Subscribes while the component is mounted and has a client and a filter. The filter and options are
 * compared by value. With a `name`, the list is stored, and components that use the name share it.
 */
export function useSubscription<I extends { type: string }, F, O extends SubscribeOptions>(
  client: { subscribe(filter: F, options?: O): Stream<I> } | null | undefined,
  filter: NoInfer<F> | null | undefined,
  options?: NoInfer<Omit<O, "ack" | "signal"> & UseSubscriptionOptions<I>>,
): SubscriptionState<I> {
  const given = (options ?? {}) as SubscribeOptions &
    UseSubscriptionOptions<never> & { relays?: unknown };
  const { maxItems = DEFAULT_MAX_ITEMS, order = "arrival", onItem, relays, ...rest } = given;
  if (!(maxItems >= 0)) throw invalid("maxItems", "must be 0 or more");
  if (order !== "arrival" && order !== "newestFirst")
    throw invalid("order", 'must be "arrival" or "newestFirst"');
  const source = filter == null ? undefined : (client as FeedClient | null | undefined);
  const wish = useMemo(
    () => new Wish(source?.protocol, filter, relays),
    [source, identityOf([filter, relays])],
  );
  const fixed = useMemo(() => rest, [source, identityOf(rest)]);
  const [shown, show] = useState<[typeof fixed, FeedState]>();
  const seat = useRef<Seat>(undefined);

  useEffect(() => {
    if (!source) return;
    const user: User = { wish, maxItems, onItem, show: (state) => show([fixed, state]) };
    const taken = (seat.current = takeSeat(source, fixed, user));
    return () => {
      seat.current = undefined;
      taken.leave();
    };
  }, [fixed]);
  useEffect(() => seat.current?.change({ wish, maxItems, onItem }));
  const loadOlder = useCallback(async () => seat.current?.loadOlder(), []);

  const state =
    shown?.[0] === fixed ? shown[1] : ((source && stateUnder(source, fixed)) ?? NO_FEED);
  const events = useMemo(
    () => eventsFor(state, wish, order),
    [state.events, state.floor, state.wish, wish, order],
  );
  return useMemo(() => {
    const isCurrent = state.wish === wish.key;
    const { error, status, loadingOlder, olderError } = state;
    const hasOlder = isCurrent && (!!state.floor || !!olderError);
    const gaps: unknown[] = state.gaps.map(({ item }) => item);
    const caughtUp = isCurrent && state.caughtUp;
    return {
      events,
      gaps,
      caughtUp,
      error,
      status,
      hasOlder,
      loadingOlder,
      olderError,
      loadOlder,
    } as SubscriptionState<I>;
  }, [state, events]);
}
