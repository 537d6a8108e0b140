// Where one client's outbox lies in a store that tabs share. The core knows one folder. Each client gets the
// first that is free, so that no tab waits for another, and each sends its writes on its own sockets.

import type { Store, StoreRecord } from "../store.ts";
import { type Site, wrapStore } from "./site.ts";

/** Within a folder: the writes that wait. */
export const WRITES = "outbox/";

export interface FolderEvents {
  /** The client has this folder until the signal aborts. */
  taken(folder: string, left: AbortSignal): void;
  /** Its stored writes have changed. */
  changed(): void;
  /** It cannot send now, so a client that can may take its writes. */
  isIdle(): boolean;
}

/** Another client's folder, whose records go in the commit that brings them into this one's. */
interface Move {
  keys: string[];
  /** Whether these keys, as the core names them, are those of that commit. */
  isIn(keys: string[]): boolean;
  done(): void;
  failed(error: unknown): void;
}

export class OutboxFolder {
  /** What the core calls it. */
  readonly name: string;
  /** What the core is given in place of the app's store. */
  readonly store: Store;
  readonly #site: Site;
  readonly #inner: Store;
  readonly #events: FolderEvents;
  readonly #folderAt: (place: number) => string;
  readonly #sends: boolean;
  readonly #moves = new Set<Move>();
  /** Kept after a release, so that a late commit cannot reach another's folder. */
  #last?: string;
  own?: string;
  /** While it has a folder: aborts when it no longer has. */
  left?: AbortSignal;

  /** A client that does not send keeps only results, in folders of their own. */
  constructor(site: Site, store: Store, protocol: string, sends: boolean, events: FolderEvents) {
    this.name = `${protocol}/@writes/`;
    this.#folderAt = (place) =>
      sends && place === 0 ? this.name : `${protocol}/@${sends ? "writes" : "results"}-${place}/`;
    [this.#site, this.#inner, this.#events, this.#sends] = [site, store, events, sends];
    this.store = wrapStore(store, {
      load: (prefix) => (prefix === this.name ? this.#load() : store.load(prefix)),
      commit: (puts, deletes) => this.#commit(puts, deletes),
      lock: (name, signal, onLost) =>
        name === this.name ? this.#lock(signal, onLost) : store.lock(name, signal, onLost),
    });
  }

  /** A folder's records, under the keys that they would have in the core's. */
  async read(folder: string): Promise<StoreRecord[]> {
    const records = [...(await this.#inner.load(folder))];
    return records.map(([key, value]) => [this.name + key.slice(folder.length), value]);
  }

  /** Without the lock, the core only looks for writes that an earlier run has left. */
  async #load(): Promise<StoreRecord[]> {
    return this.own || this.#sends ? this.read(this.own ?? this.name) : [];
  }

  async #lock(signal: AbortSignal, onLost?: () => void): Promise<() => void> {
    for (let place = 0; ; place++) {
      const folder = this.#folderAt(place);
      const lock = await this.#site.claim(folder, {
        signal,
        ifFree: true,
        isIdle: this.#events.isIdle,
      });
      if (!lock) continue;
      const left = new AbortController();
      const leave = (): void => {
        if (left.signal.aborted) return;
        this.own = this.left = undefined;
        left.abort();
        for (const move of this.#moves) move.failed(new Error("the outbox has closed"));
        lock.release();
      };
      lock.lost.addEventListener("abort", () => {
        leave();
        onLost?.();
      });
      this.own = this.#last = folder;
      this.left = left.signal;
      this.#events.taken(folder, left.signal);
      return leave;
    }
  }

  async #commit(puts: StoreRecord[], deletes: string[]): Promise<void> {
    const own = [...puts.map(([key]) => key), ...deletes].filter((key) =>
      key.startsWith(this.name),
    );
    const place = (key: string) =>
      key.startsWith(this.name) ? this.#last + key.slice(this.name.length) : key;
    const moves = [...this.#moves].filter((move) => move.isIn(own));
    const placed: [StoreRecord[], string[]] = [
      puts.map(([key, value]): StoreRecord => [place(key), value]),
      [...deletes.map(place), ...moves.flatMap((move) => move.keys)],
    ];
    await (moves.length > 0 ? this.#site.commitWhole(...placed) : this.#inner.commit(...placed));
    for (const move of moves) move.done();
    if (own.some((key) => key.startsWith(this.name + WRITES))) this.#events.changed();
  }

  /** Erases a folder in the commit that stores its records anew, so that no write is lost or sent twice. */
  async moveIn(
    folder: string,
    records: StoreRecord[],
    adopt: () => Promise<boolean>,
  ): Promise<void> {
    const keys = records.map(([key]) => folder + key.slice(this.name.length));
    const write = records.find(([key]) => key.startsWith(this.name + WRITES))?.[0];
    const isIn = (own: string[]) => (write ? own.includes(write) : own.length > 0);
    let move!: Move;
    try {
      await new Promise<void>((done, failed) => {
        this.#moves.add((move = { keys, isIn, done, failed }));
        adopt()
          .then((hadAny) => (hadAny ? undefined : this.#inner.commit([], keys).then(done)))
          .catch(failed);
      });
    } finally {
      this.#moves.delete(move);
    }
  }
}
