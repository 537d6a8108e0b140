// Names under which every tab gets every item. Each tab works on a copy of the name's records in memory,
// and the one that has the lock saves its copy. Any copy is a sound position, so any tab can be next.

import type { Store, StoreRecord } from "../store.ts";
import { Changes } from "./changes.ts";
import type { Lock } from "./locks.ts";
import { nameOf, type Site, wrapStore } from "./site.ts";

class Copy {
  readonly records = new Map<string, Uint8Array>();
  readonly #stop = new AbortController();
  readonly #loaded = new Changes();
  readonly #isIdle: () => boolean;
  #lock?: Lock;
  /** The store has what the copy has, so a commit can go to both. */
  isSaved = false;

  constructor(isPaused: () => boolean) {
    this.#isIdle = isPaused;
  }

  async open(site: Site, name: string, signal: AbortSignal): Promise<void> {
    this.#lock = await site.claim(name, { signal, ifFree: true, isIdle: this.#isIdle });
  }

  async load(store: Store, name: string): Promise<StoreRecord[]> {
    for (const [key, value] of await store.load(name)) this.records.set(key, value);
    this.isSaved = !!this.#lock;
    this.#loaded.notify();
    return [...this.records];
  }

  /** Saves the copy whole each time that the lock comes to this tab. */
  async takeTurns(site: Site, store: Store, name: string): Promise<void> {
    const { signal } = this.#stop;
    await this.#loaded.next(signal);
    for (;;) {
      if (!this.#lock) {
        this.#lock = await site.claim(name, { signal, isIdle: this.#isIdle });
        const stale = [...(await store.load(name))]
          .map(([key]) => key)
          .filter((key) => !this.records.has(key));
        signal.throwIfAborted();
        this.isSaved = true;
        await store.commit([...this.records], stale);
      }
      await new Changes().next(AbortSignal.any([this.#lock!.lost, signal])).catch(() => {});
      signal.throwIfAborted();
      [this.#lock, this.isSaved] = [undefined, false];
    }
  }

  get isClosed(): boolean {
    return this.#stop.signal.aborted;
  }

  close(): void {
    this.#stop.abort();
    this.isSaved = false;
    this.#lock?.release();
  }
}

/** `isShared` is asked with a subscription's name as that is locked. A paused tab lets another save. */
export function withCopies(
  site: Site,
  store: Store,
  isShared: (name: string) => boolean,
  isPaused: () => boolean,
): Store {
  const copies = new Map<string, Copy>();
  return wrapStore(store, {
    async lock(name, signal, onLost) {
      if (!isShared(decodeURIComponent(name.split("/")[1]!)))
        return store.lock(name, signal, onLost);
      const copy = new Copy(isPaused);
      await copy.open(site, name, signal);
      copies.set(name, copy);
      // If the store fails, the subscription starts again from there, and meets the failure itself.
      copy.takeTurns(site, store, name).catch(() => copy.isClosed || onLost?.());
      return () => {
        copy.close();
        copies.delete(name);
      };
    },
    load: (prefix) => copies.get(prefix)?.load(store, prefix) ?? store.load(prefix),
    async commit(puts, deletes) {
      const copyOf = (key: string) => copies.get(nameOf(key));
      for (const [key, value] of puts) copyOf(key)?.records.set(key, value);
      for (const key of deletes) copyOf(key)?.records.delete(key);
      const isWritten = (key: string) => copyOf(key)?.isSaved ?? true;
      const written = [puts.filter(([key]) => isWritten(key)), deletes.filter(isWritten)] as const;
      if (written[0].length + written[1].length > 0) await store.commit(...written);
    },
  });
}
