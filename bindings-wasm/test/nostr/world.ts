// What each test gets: servers and clients that are closed after it, and a record of what arrived.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "restitch/nostr";
import type * as Nostr from "restitch/nostr";
import { FaultProxy } from "../../../testkit/net/fault-proxy.ts";
import { waitFor } from "../../../testkit/net/wait-for.ts";
import { nowSeconds, signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { type RelayOptions, ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import type { RealRelay } from "../../../testkit/servers/real/real-relay.ts";
import { QUICK_RETRY, socketOption } from "../store/support/harness.ts";

const PATIENCE_MS = Number(process.env.RESTITCH_TEST_PATIENCE_MS ?? 90_000);

export const QUICK_WATCHDOG = { probeAfterMs: 500, probeTimeoutMs: 2000 };
export const NOTES = { kinds: [1] };

export type Options = Partial<Nostr.NostrOptions>;
type Identified = { id: string };

export const eventually = (condition: () => unknown) => waitFor(condition, PATIENCE_MS);
export const idsOf = (events: readonly Identified[]) => events.map(({ id }) => id);
export const isEventFrame = (text: string) => text.startsWith('["EVENT"');

/** Signed notes spread over the last `seconds`. */
export function recentNotes(count: number, seconds = 120, tags: string[][] = []) {
  const now = nowSeconds();
  return signedEvents(count, (i) => ({ created_at: now - (i % seconds), tags }));
}

/** Reads a subscription to its end. */
export class Recorder {
  readonly events: Nostr.NostrEventItem[] = [];
  readonly gaps: Nostr.GapItem[] = [];
  /** Each `caughtUp`, with the number of events that came before it. */
  readonly catchUps: { after: number; unreachable: string[] }[] = [];
  readonly sub: Nostr.NostrSubscription;
  failure: unknown;
  readonly #seen = new Set<string>();

  constructor(sub: Nostr.NostrSubscription, onEvent?: () => unknown) {
    this.sub = sub;
    this.#read(onEvent).catch((error) => (this.failure = error));
  }

  async #read(onEvent?: () => unknown): Promise<void> {
    for await (const item of this.sub) {
      if (item.type === "gap") this.gaps.push(item);
      else if (item.type === "caughtUp") {
        this.catchUps.push({ after: this.events.length, unreachable: item.unreachable });
      } else {
        this.events.push(item);
        this.#seen.add(item.id);
        await onEvent?.();
      }
    }
  }

  async #until(condition: () => boolean, state: () => string): Promise<void> {
    await eventually(() => this.failure || condition()).catch(() =>
      assert.fail(`${state()}; gaps ${JSON.stringify(this.gaps)}`),
    );
    assert.ifError(this.failure);
  }

  caughtUp(times = 1): Promise<void> {
    const state = () => `caught up ${this.catchUps.length} of ${times} times`;
    return this.#until(() => this.catchUps.length >= times, state);
  }

  received(events: readonly Identified[]): Promise<void> {
    const missing = () => events.filter(({ id }) => !this.#seen.has(id)).length;
    const done = () => this.#seen.size >= events.length && missing() === 0;
    return this.#until(done, () => `lost ${missing()} of ${events.length}`);
  }

  /** Waits for these events and the end of any repair: nothing lost, repeated, extra or a gap. */
  async hasExactly(events: readonly Identified[]): Promise<void> {
    await this.received(events);
    let repaired = false;
    void this.sub.caughtUp().then(
      () => (repaired = true),
      (error) => (this.failure ??= error),
    );
    await this.#until(
      () => repaired,
      () => "the repair never ended",
    );
    assert.equal(this.events.length - this.#seen.size, 0, "duplicates");
    assert.equal(this.#seen.size - events.length, 0, "events that were not asked for");
    assert.equal(JSON.stringify(this.gaps), "[]");
  }
}

export class World {
  /** What every client reported through `onError`. */
  readonly errors: Nostr.RestitchError[] = [];
  readonly #cleanups: (() => unknown)[] = [];

  get errorCodes(): string[] {
    return this.errors.map(({ code }) => code);
  }

  defer(cleanup: () => unknown): void {
    this.#cleanups.unshift(cleanup);
  }

  async relay(options?: Partial<RelayOptions>) {
    const relay = await ScriptedRelay.start(options);
    this.defer(() => relay.close());
    return { relay, proxy: await this.proxy(relay.url) };
  }

  async realRelay(starting: Promise<RealRelay>) {
    const relay = await starting;
    this.defer(() => relay.stop());
    return { relay, proxy: await this.proxy(relay.url) };
  }

  async proxy(url: string): Promise<FaultProxy> {
    const proxy = await FaultProxy.start(url);
    this.defer(() => proxy.close());
    return proxy;
  }

  async client(relays: Nostr.NostrOptions["relays"], options?: Options) {
    const onError = (error: Nostr.RestitchError) => this.errors.push(error);
    const client = await connect({
      relays,
      retry: QUICK_RETRY,
      onError,
      ...socketOption,
      ...options,
    });
    this.defer(() => client.close({ drainMs: 0 }));
    return client;
  }

  /** A client with one subscription that has caught up. */
  async follow(url: string | string[], options?: Options, filters: Nostr.Filters = NOTES) {
    const client = await this.client(url, options);
    const seen = new Recorder(client.subscribe(filters));
    await seen.caughtUp();
    return { client, seen };
  }

  /** The usual start: a scripted relay behind a proxy, and a subscriber that has had some notes. */
  async live(relayOptions?: Partial<RelayOptions>, options?: Options) {
    const { relay, proxy } = await this.relay(relayOptions);
    const { client, seen } = await this.follow(proxy.url, options);
    const published: Nostr.NostrEvent[] = [];
    const publish = (events: Nostr.NostrEvent[]) => {
      published.push(...events);
      relay.publish(events);
    };
    publish(signedEvents(3));
    await seen.received(published);
    return { relay, proxy, client, seen, published, publish };
  }

  async close(): Promise<void> {
    for (const cleanup of this.#cleanups) await cleanup();
  }
}

/** Cuts the link, and keeps it down until `meanwhile` is done and a dial has been refused. */
export async function outage(proxy: FaultProxy, meanwhile: () => unknown): Promise<void> {
  const { refused } = proxy.counters;
  proxy.refuse();
  proxy.cut();
  await eventually(() => proxy.counters.refused > refused);
  await meanwhile();
  proxy.refuse(false);
}

/** Long enough for dozens of redials, so that a reconnect loop would show. */
export const severalRetries = () => sleep(40 * QUICK_RETRY.maxDelayMs);

export function suite(name: string, define: () => void): void {
  describe(name, { concurrency: true }, define);
}

export function test(
  name: string,
  body: (world: World) => Promise<void>,
  skip: string | false = false,
): void {
  it(name, { skip, timeout: 3 * PATIENCE_MS }, async () => {
    const world = new World();
    try {
      await body(world);
    } catch (error) {
      const reported = new Set(world.errors.map(({ code, message }) => `${code}: ${message}`));
      if (reported.size > 0) console.error(`${name}: the client reported`, [...reported]);
      throw error;
    } finally {
      await world.close();
    }
  });
}
