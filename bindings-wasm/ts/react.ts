// React hooks over any protocol's client.

import { useEffect, useMemo, useRef, useState, useSyncExternalStore } from "react";
import { argumentsJson } from "./arguments.ts";
import type { Client } from "./client.ts";
import { invalid, messageOf, type RestitchError } from "./errors.ts";
import type { Stream } from "./subscription.ts";
import type { HandlerContext, Status, SubscribeOptions } from "./types.ts";

export interface UseSubscriptionOptions<I> {
  /** How many events to keep, and how many gaps. The oldest go first. */
  maxItems?: number;
  /** Called once for each item, which is acknowledged and shown when this has finished. */
  onItem?(item: I, context: HandlerContext): unknown;
}

export interface SubscriptionState<I> {
  /** In order of arrival. */
  readonly events: readonly Extract<I, { type: "event" }>[];
  readonly gaps: readonly Extract<I, { type: "gap" }>[];
  /** The first catch-up has finished. */
  readonly caughtUp: boolean;
  /** Why the subscription ended, or could not start. */
  readonly error?: RestitchError;
}

interface Item {
  type: string;
}

const DEFAULT_MAX_ITEMS = 1000;
const EMPTY = { events: [], gaps: [], caughtUp: false };

const nothing = (): undefined => undefined;
const neverChanges = () => nothing;

/** For each client, the close that must finish before a name can be taken again. */
const closing = /* @__PURE__ */ new WeakMap<object, Map<string, Promise<void>>>();

function holdName(client: object, name: string, closed: Promise<void>): void {
  const names = closing.get(client) ?? new Map<string, Promise<void>>();
  closing.set(client, names.set(name, closed));
  void closed.then(() => names.get(name) === closed && names.delete(name));
}

/** A Nostr catch-up arrives newest first, so only there does arrival not tell an event's age. */
function dateOf(item: Item): number {
  return "relay" in item && "event" in item ? (item.event as { created_at: number }).created_at : 0;
}

/** Keeps their order. Among equal dates, the first to arrive is the oldest. */
function newest<I extends Item>(items: I[], count: number): I[] {
  if (items.length <= count) return items;
  const byAge = [...items].sort((a, b) => dateOf(a) - dateOf(b));
  const dropped = new Set(byAge.slice(0, Math.ceil(items.length - count)));
  return items.filter((item) => !dropped.has(item));
}

/** A wrong value must not throw in a render. `subscribe` refuses it, which sets the hook's error. */
function identityOf(values: unknown): string {
  try {
    return argumentsJson(values);
  } catch (error) {
    return messageOf(error);
  }
}

/** Collects items, and publishes one new state for all that arrive in one go. */
function collector<I extends Item>(publish: (state: SubscriptionState<I>) => void) {
  let events: Extract<I, { type: "event" }>[] = [];
  let gaps: Extract<I, { type: "gap" }>[] = [];
  let caughtUp = false;
  let error: RestitchError | undefined;
  let limit = 0;
  let due = false;
  const changed = (): void => {
    if (due) return;
    due = true;
    void Promise.resolve().then(() => {
      due = false;
      [events, gaps] = [newest(events, limit), newest(gaps, limit)];
      publish({ events: [...events], gaps: [...gaps], caughtUp, error });
    });
  };
  return {
    add(item: I, maxItems: number): void {
      const list: I[] | undefined =
        item.type === "event" ? events : item.type === "gap" ? gaps : undefined;
      if (list) {
        limit = maxItems;
        if (limit > 0) list.push(item);
        if (list.length > 0) changed();
      } else if (item.type === "caughtUp" && !caughtUp) {
        caughtUp = true;
        changed();
      }
    },
    fail(thrown: unknown): void {
      error = thrown as RestitchError;
      changed();
    },
  };
}

/** The client's status. It is `undefined` without a client, and in a server render. */
export function useStatus(client: Client | null | undefined): Status | undefined {
  const status = client?.status;
  return useSyncExternalStore(status?.subscribe ?? neverChanges, status?.get ?? nothing, nothing);
}

/**
 * Subscribes while the component is mounted and has a client and a filter. The filter and options
 * are compared by value, and a change starts again with empty lists.
 */
export function useSubscription<I extends Item, F, O extends SubscribeOptions>(
  client: { subscribe(filter: F, options?: O): Stream<I> } | null | undefined,
  filter: NoInfer<F> | null | undefined,
  options?: NoInfer<Omit<O, "ack" | "signal"> & UseSubscriptionOptions<I>>,
): SubscriptionState<I> {
  const { maxItems = DEFAULT_MAX_ITEMS, onItem, ...rest } = options ?? {};
  if (!(maxItems >= 0)) throw invalid("maxItems", "must be 0 or more");
  const latest = useRef({ maxItems, onItem });
  useEffect(() => void (latest.current = { maxItems, onItem }));

  const wanted = useMemo(
    () => ({ filter, options: rest as O }),
    [client, identityOf([filter, rest])],
  );
  const [shown, show] = useState<[typeof wanted, SubscriptionState<I>]>();

  useEffect(() => {
    const { filter, options } = wanted;
    if (!client || filter == null) return;
    const { name } = options;
    let mounted = true;
    let stream: Stream<I> | undefined;
    const items = collector<I>((state) => mounted && show([wanted, state]));
    const handle = (item: I, context: HandlerContext): unknown => {
      const add = () => items.add(item, latest.current.maxItems);
      const result = latest.current.onItem?.(item, context);
      return result ? Promise.resolve(result).then(add) : add();
    };
    // Never at once, so that StrictMode's trial mount is over before anything is sent.
    const ended = Promise.resolve(name && closing.get(client)?.get(name))
      .then(() => (mounted ? (stream = client.subscribe(filter, options)).run(handle) : undefined))
      .catch(items.fail);
    return () => {
      mounted = false;
      // `run` rejects with the same error.
      stream?.close().catch(nothing);
      if (stream && name) holdName(client, name, ended);
    };
  }, [wanted]);

  return shown?.[0] === wanted ? shown[1] : EMPTY;
}
