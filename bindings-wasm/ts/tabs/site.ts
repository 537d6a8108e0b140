import type { Store, StoreRecord } from "../store.ts";
import type { Lock, LockOptions } from "./locks.ts";

/** What a store that a site's tabs share offers the code that runs among them. */
export interface Site {
  /** A name for a lock or a BroadcastChannel, which no other store's has. */
  address(name: string): string;
  /** Takes a name in the store. Once it is lost, nothing more is written under it. */
  claim(name: string, options: LockOptions): Promise<Lock | undefined>;
  /** The names that some tab holds now. */
  held(): Promise<string[]>;
  /** Like a store's commit, but it fails whole if any of its names has been lost. */
  commitWhole(puts: StoreRecord[], deletes: string[]): Promise<void>;
}

/** The name that a key belongs to: its protocol's folder and the next. */
export function nameOf(key: string): string {
  return key.slice(0, key.indexOf("/", key.indexOf("/") + 1) + 1);
}

/** A store with some methods replaced. The others stay the app's, with their own `this`. */
export function wrapStore(store: Store, methods: Partial<Store>): Store {
  return {
    load: (prefix) => store.load(prefix),
    commit: (puts, deletes) => store.commit(puts, deletes),
    lock: (name, signal, onLost) => store.lock(name, signal, onLost),
    ...methods,
  };
}
