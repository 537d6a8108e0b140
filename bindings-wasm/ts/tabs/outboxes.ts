// Makes the outbox folders of a site's tabs one outbox. A client lists and cancels the others' writes through
// their owners, and takes a folder's writes on when its owner has gone, is frozen or cannot send.

import type { Channel, Line } from "../channel.ts";
import { RestitchError } from "../errors.ts";
import type { WaitingWrite } from "../outbox.ts";
import type { Store } from "../store.ts";
import { Changes, delay, first } from "./changes.ts";
import { holdingSends } from "./held-sends.ts";
import { Gone } from "./link.ts";
import type { Lock } from "./locks.ts";
import { OutboxFolder, WRITES } from "./outbox-folder.ts";
import { Caller, serve } from "./service.ts";
import { nameOf, type Site } from "./site.ts";
import { WriteOrder } from "./write-order.ts";

/** Longer than it takes to get a frozen tab's folder. */
const PATIENCE_MS = 15_000;

interface List {
  version: number;
  writes: WaitingWrite[];
}

interface Version {
  client: string;
  own: number;
  others: number;
}

export class Outboxes {
  readonly store: Store;
  readonly #site: Site;
  readonly #shared: Store;
  readonly #protocol: string;
  readonly #folder: OutboxFolder;
  readonly #id = crypto.randomUUID();
  readonly #changes = new Changes();
  readonly #closing = new AbortController();
  /** The other folders, each with the way to its owner once that is needed. */
  readonly #others = new Map<string, Caller | undefined>();
  #notices?: BroadcastChannel;
  #channel!: Channel;
  #own!: Line;
  #surveyed?: Promise<void>;
  /** Nostr's writes have no order. */
  #order?: WriteOrder;

  constructor(site: Site, store: Store, protocol: string, sends: boolean) {
    [this.#site, this.#shared, this.#protocol] = [site, store, protocol];
    this.#folder = new OutboxFolder(site, store, protocol, sends, {
      changed: () => this.#announce(this.#folder.own),
      isIdle: () => sends && this.#isIdle(),
      taken: (folder, left) => {
        serve(
          site.address(folder),
          left,
          () => (name, args, signal) => this.#own.request(name, args, signal),
        );
        void this.#order?.label(folder, left);
        this.#announce(folder);
      },
    });
    this.store = this.#folder.store;
  }

  /** A Nostr write names its relays, and no tab has a better way to them than another. */
  #isIdle(): boolean {
    const { state } = this.#channel.status.get();
    return this.#order ? state !== "connected" : state === "paused";
  }

  #openNotices(): BroadcastChannel {
    return new BroadcastChannel(this.#site.address(`${this.#protocol} outboxes`));
  }

  #announce(folder?: string): void {
    const notices = this.#notices ?? this.#openNotices();
    notices.postMessage(folder);
    if (notices !== this.#notices) notices.close();
  }

  /** Call with the channel that has this `store`, if that sends. */
  attach(channel: Channel): void {
    const own = channel.line;
    [this.#channel, this.#own, this.#notices] = [channel, own, this.#openNotices()];
    this.#notices.onmessage = ({ data }) => {
      if (data) this.#watch(data);
      this.#changes.notify();
    };
    // A failing store is reported by the core, which reads it too.
    this.#surveyed = this.#survey().catch(() => {});
    if (this.#protocol === "custom") {
      this.#order = new WriteOrder(this.#site, this.#shared, channel);
      // It ends with the client.
      this.#keepOrder(this.#order).catch(() => {});
    }
    channel.line = { ...own, request: (name, args, signal) => this.#request(name, args, signal) };
    channel.host.connect = holdingSends(channel.host.connect, () => this.#folder.left);
    channel.status.subscribe(({ state }) => state === "closed" && this.#close());
  }

  /** The core has opened the first folder by itself, if that was free and has writes. */
  async #survey(): Promise<void> {
    await this.#own.request("listOutbox", {}).catch(() => {});
    const prefix = `${this.#protocol}/@`;
    const stored = [...(await this.#shared.load(prefix))].map(([key]) => key);
    const isLeft = (key: string) =>
      !key.startsWith(this.#folder.name) || key.includes(`/${WRITES}`);
    const held = (await this.#site.held()).filter((name) => name.startsWith(prefix));
    for (const folder of [...stored.filter(isLeft).map(nameOf), ...held]) this.#watch(folder);
  }

  async #keepOrder(order: WriteOrder): Promise<void> {
    await this.#surveyed;
    for (;;) {
      const { version } = this.#changes;
      await order.review([...this.#others.keys()]).catch(() => {});
      if (version === this.#changes.version) await this.#changes.next(this.#closing.signal);
    }
  }

  #watch(folder: string): void {
    if (folder === this.#folder.own || this.#others.has(folder) || this.#closing.signal.aborted)
      return;
    this.#others.set(folder, undefined);
    void this.#inherit(folder)
      .catch(
        (error) => this.#closing.signal.aborted || this.#channel.host.tell(asStoreError(error)),
      )
      .finally(() => {
        this.#others.get(folder)?.close();
        this.#others.delete(folder);
        this.#changes.notify();
      });
  }

  async #hasWrites(folder: string): Promise<boolean> {
    return [...(await this.#shared.load(folder + WRITES))].length > 0;
  }

  async #inherit(folder: string): Promise<void> {
    const options = {
      signal: this.#closing.signal,
      isWorthTaking: () => this.#hasWrites(folder),
      isIdle: () => this.#isIdle() || !!this.#order?.isForOtherServer(folder),
    };
    let lock = (await this.#site.claim(folder, options)) as Lock;
    if (this.#channel.status.get().state === "paused") {
      // Any tab that can send now goes first.
      lock.release();
      lock = (await this.#site.claim(folder, options)) as Lock;
    }
    try {
      const records = await this.#folder.read(folder);
      const count = (part: string) =>
        records.filter(([key]) => key.startsWith(this.#folder.name + part)).length;
      if (count(WRITES) === 0 && count("received/") === count("settled/")) return;
      await openOutbox(this.#own);
      await this.#folder.moveIn(folder, records, () => {
        for (const [key, value] of records) this.#channel.host.core?.addRecord(key, value);
        return this.#channel.share("adoptOutbox", 0);
      });
    } finally {
      lock.release();
    }
  }

  /** The answers of the other folders' owners. A folder without writes is not asked. */
  async #askOthers<T>(name: string, args: unknown, signal: AbortSignal): Promise<[string, T][]> {
    await this.#surveyed;
    const folders = [...this.#others.keys()];
    const answers = await Promise.all(
      folders.map((folder) => this.#ask<T>(folder, name, args, signal)),
    );
    return answers.flatMap((answer, at) => (answer ? [[folders[at]!, answer.value]] : []));
  }

  /** Nothing if the folder has no writes, or has none any more. */
  async #ask<T>(
    folder: string,
    name: string,
    args: unknown,
    signal: AbortSignal,
  ): Promise<{ value: T } | undefined> {
    for (;;) {
      const { version } = this.#changes;
      if (!(await this.#hasWrites(folder)) || !this.#others.has(folder)) return undefined;
      const caller =
        this.#others.get(folder) ?? new Caller(this.#site.address(folder), this.#changes);
      this.#others.set(folder, caller);
      try {
        if (caller.link) return { value: await caller.link.ask<T>(name, args, signal) };
        if (version === this.#changes.version) await this.#changes.next(signal);
      } catch (error) {
        if (!(error instanceof Gone) && !isOwnerGoing(error)) throw error;
        if (version === this.#changes.version) await this.#changes.next(signal);
      }
    }
  }

  #patiently<T>(
    signal: AbortSignal | undefined,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const giveUp = (): never => {
      throw new RestitchError(
        "store-locked",
        "another tab holds writes of the outbox, and does not answer",
      );
    };
    return first(signal, (signal) => [work(signal), delay(PATIENCE_MS, signal).then(giveUp)]);
  }

  async #request(name: string, args: object | string, signal?: AbortSignal): Promise<unknown> {
    if (name === "listOutbox") return this.#list((args as { after?: Version }).after, signal);
    if (name === "awaitWrite") return this.#result(args as { id: string }, signal);
    if (name !== "cancelWrite" && name !== "clearOutbox")
      return this.#own.request(name, args, signal);
    // This client's own go at once, so that a write made after the call stays.
    const own = this.#own.request(name, args, signal);
    const others = this.#patiently(signal, (signal) =>
      this.#askOthers<unknown>(name, args, signal),
    );
    const [wasHere, answers] = await Promise.all([own, others]);
    if (name === "clearOutbox") return undefined;
    // It may have moved here meanwhile.
    return (
      wasHere || answers.some(([, wasThere]) => wasThere) || this.#own.request(name, args, signal)
    );
  }

  /** An outbox that another tab has taken is opened anew by the next request. */
  #listOwn(after?: number, signal?: AbortSignal): Promise<List> {
    const list = (after?: number) =>
      this.#own.request("listOutbox", { after }, signal) as Promise<List>;
    return list(after).catch((error) => (isOwnerGoing(error) ? list() : Promise.reject(error)));
  }

  async #list(after: Version | undefined, signal?: AbortSignal): Promise<object> {
    if (after?.client === this.#id && after.others === this.#changes.version) {
      await first<unknown>(signal, (signal) => [
        this.#listOwn(after.own, signal),
        this.#changes.next(signal),
      ]);
    }
    await this.#surveyed;
    const others = this.#changes.version;
    const lists = await this.#patiently(signal, (signal) =>
      this.#askOthers<List>("listOutbox", {}, signal),
    );
    const own = await this.#listOwn(undefined, signal);
    // A write that has just moved here may be in its old list too.
    const ownIds = new Set(own.writes.map(({ id }) => id));
    const elsewhere = lists.flatMap(([, list]) => list.writes).filter(({ id }) => !ownIds.has(id));
    const writes = [...elsewhere, ...own.writes];
    if (elsewhere.length > 0) writes.sort((a, b) => a.queuedAt - b.queuedAt);
    return { version: { client: this.#id, own: own.version, others } satisfies Version, writes };
  }

  async #result(args: { id: string }, signal?: AbortSignal): Promise<unknown> {
    for (;;) {
      try {
        return await this.#own.request("awaitWrite", args, signal);
      } catch (error) {
        if ((error as RestitchError).code !== "invalid-state" && !isOwnerGoing(error)) throw error;
      }
      const lists = await this.#patiently(signal, (signal) =>
        this.#askOthers<List>("listOutbox", {}, signal),
      );
      const folder = lists.find(([, list]) => list.writes.some(({ id }) => id === args.id))?.[0];
      if (!folder) return this.#own.request("awaitWrite", args, signal);
      const [answer] = await first(signal, (signal) => [
        Promise.all([this.#ask(folder, "awaitWrite", args, signal)]),
      ]);
      if (answer) return answer.value;
    }
  }

  #close(): void {
    this.#closing.abort();
    this.#notices?.close();
    this.#notices = undefined;
  }
}

/** Resolves once the core has its outbox open, which it must for a cancellation. No write has this id. */
export const openOutbox = (line: Line): Promise<unknown> => line.request("cancelWrite", { id: "" });

function isOwnerGoing(error: unknown): boolean {
  return (
    error instanceof RestitchError && (error.code === "closed" || error.code === "store-locked")
  );
}

function asStoreError(cause: unknown): RestitchError {
  if (cause instanceof RestitchError) return cause;
  return new RestitchError("store-failed", "another tab's writes could not be taken on", { cause });
}
