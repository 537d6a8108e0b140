// A store on IndexedDB and Web Locks, for pages and workers.

import { invalid, messageOf, RestitchError } from "./errors.ts";
import type { Store, StoreRecord } from "./store.ts";

export interface IndexedDbStore extends Store {
  /** Closes the database. Close every client that uses it first. */
  close(): void;
}

const RECORDS = "restitch_records";
const KNOCK_EVERY_MS = 1000;
const VERSION = 1;
/** What browsers call a connection that is closed, or whose storage process has gone. */
const LOST_CONNECTION = ["InvalidStateError", "UnknownError", "AbortError"];
/** The storage process may need a moment to come back. */
const RETRY_DELAYS_MS = [0, 100, 1000];

function failure(name: string, cause: unknown): RestitchError {
  if (cause instanceof RestitchError) return cause;
  // Some of these, such as QuotaExceededError, have no message.
  const kind = (cause as Error | null)?.name;
  const code = kind === "VersionError" ? "store-version" : "store-failed";
  return new RestitchError(code, `IndexedDB "${name}": ${messageOf(cause) || kind}`, { cause });
}

function open(name: string, mayCreate: boolean): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open(name, VERSION);
    request.onupgradeneeded = () => {
      if (mayCreate) return void request.result.createObjectStore(RECORDS);
      // A commit holds only what changed, so writing on would leave half of a state.
      reject(new Error("the database was deleted while in use"));
      request.transaction!.abort();
    };
    request.onerror = () => reject(request.error);
    request.onsuccess = () => {
      const database = request.result;
      // Or this tab would block another's `deleteDatabase`.
      database.onversionchange = () => database.close();
      if (database.objectStoreNames.contains(RECORDS)) return resolve(database);
      database.close();
      reject(new Error("the database holds other data; give the store a name of its own"));
    };
  });
}

/** Resolves with what `work` returned, once the transaction has completed. */
function transactOn<T>(
  database: IDBDatabase,
  mode: IDBTransactionMode,
  work: (records: IDBObjectStore) => T,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const transaction = database.transaction(RECORDS, mode, { durability: "strict" });
    transaction.onabort = () =>
      reject(transaction.error ?? new DOMException("a transaction was aborted", "AbortError"));
    try {
      const result = work(transaction.objectStore(RECORDS));
      transaction.oncomplete = () => resolve(result);
      // Left to itself it would wait for this page's next task, which a closing page never runs.
      if (mode === "readwrite") transaction.commit();
    } catch (error) {
      reject(error);
      transaction.abort();
    }
  });
}

/** Browsers drop the connections of suspended pages. A commit that is written twice does no harm. */
async function despiteLostConnection<T>(attempt: () => Promise<T>): Promise<T> {
  for (const delayMs of RETRY_DELAYS_MS) {
    try {
      return await attempt();
    } catch (error) {
      if (!LOST_CONNECTION.includes((error as Error | null)?.name ?? "")) throw error;
    }
    if (delayMs) await new Promise((resolve) => setTimeout(resolve, delayMs));
  }
  return attempt();
}

function startingWith(prefix: string): IDBKeyRange {
  // The last code unit has no successor.
  const stem = prefix.replace(/\uffff+$/, "");
  const successor = String.fromCharCode(stem.charCodeAt(stem.length - 1) + 1);
  // Arrays sort after every string.
  return IDBKeyRange.bound(prefix, stem ? stem.slice(0, -1) + successor : [], false, true);
}

/** The browser queues the tabs that want a name, and frees it when its holder goes. */
function webLock(name: string, signal: AbortSignal): Promise<() => void> {
  // Chromium evicts a holder from the back-forward cache only when a new request meets its lock.
  const knocking = setInterval(() => {
    const knock = new AbortController();
    navigator.locks.request(name, { signal: knock.signal }, () => {}).catch(() => {});
    knock.abort();
  }, KNOCK_EVERY_MS);
  return new Promise<() => void>((granted, failed) => {
    const hold = () => new Promise<void>((release) => granted(release));
    navigator.locks.request(name, { signal }, hold).catch(failed);
  }).finally(() => clearInterval(knocking));
}

/**
 * Opens or creates the database `name`. Of the tabs that subscribe under one name in it, one
 * receives items and the others wait their turn.
 */
export async function indexedDbStore(name: string = "restitch"): Promise<IndexedDbStore> {
  if (typeof name !== "string" || name === "") throw invalid("name", "must be a database's name");
  const fail = (cause: unknown): never => {
    throw failure(name, cause);
  };
  if (!("indexedDB" in globalThis)) fail(new Error("this runtime has no IndexedDB"));
  if (!globalThis.navigator?.locks) fail(new Error("Web Locks need a page on HTTPS or localhost"));
  let database: IDBDatabase | undefined = await despiteLostConnection(() => open(name, true)).catch(
    fail,
  );
  let reopening: Promise<void> | undefined;
  let closed = false;

  async function reopen(): Promise<void> {
    database = await open(name, false);
    if (closed) database.close();
  }

  function transact<T>(mode: IDBTransactionMode, work: (records: IDBObjectStore) => T) {
    return despiteLostConnection(async () => {
      if (closed) throw new Error("the store is closed");
      while (!database) await (reopening ??= reopen().finally(() => (reopening = undefined)));
      const used = database;
      try {
        return await transactOn(used, mode, work);
      } catch (error) {
        // A lost connection may still look open, so one that has failed is not used again.
        used.close();
        if (database === used) database = undefined;
        throw error;
      }
    });
  }

  return {
    async load(prefix) {
      const range = startingWith(prefix);
      const [keys, values] = await transact(
        "readonly",
        (records) => [records.getAllKeys(range), records.getAll(range)] as const,
      ).catch(fail);
      const stored = values.result as Uint8Array[];
      return keys.result.map((key, at): StoreRecord => [key as string, stored[at]!]);
    },
    commit: (puts, deletes) =>
      transact("readwrite", (records) => {
        for (const [key, value] of puts) records.put(value, key);
        for (const key of deletes) records.delete(key);
      }).catch(fail),
    lock: (lock, signal) => webLock(JSON.stringify(["restitch", name, lock]), signal).catch(fail),
    close() {
      closed = true;
      database?.close();
    },
  };
}
