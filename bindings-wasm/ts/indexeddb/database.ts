// One IndexedDB database, whose connection is opened again when the browser drops it.

import { messageOf, RestitchError } from "../errors.ts";

const RECORDS = "restitch_records";
const VERSION = 1;
/** What browsers call a connection that is closed, or whose storage process has gone. */
const LOST_CONNECTION = ["InvalidStateError", "UnknownError", "AbortError"];
/** The storage process may need a moment to come back. */
const RETRY_DELAYS_MS = [0, 100, 1000];

export function failure(name: string, cause: unknown): RestitchError {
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
      // Left to itself it would wait for this page's next task, which a closing or frozen page never runs.
      // Even a read would then block every other tab's commits.
      transaction.commit();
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

export function startingWith(prefix: string): IDBKeyRange {
  // The last code unit has no successor.
  const stem = prefix.replace(/\uffff+$/, "");
  const successor = String.fromCharCode(stem.charCodeAt(stem.length - 1) + 1);
  // Arrays sort after every string.
  return IDBKeyRange.bound(prefix, stem ? stem.slice(0, -1) + successor : [], false, true);
}

export interface Database {
  /** Resolves with what `work` returned, once the transaction has completed. */
  transact<T>(mode: IDBTransactionMode, work: (records: IDBObjectStore) => T): Promise<T>;
  close(): void;
}

export async function openDatabase(name: string): Promise<Database> {
  let database: IDBDatabase | undefined = await despiteLostConnection(() => open(name, true));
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
    transact,
    close() {
      closed = true;
      database?.close();
    },
  };
}
