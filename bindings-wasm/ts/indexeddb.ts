// A store on IndexedDB and Web Locks, for pages and workers.

import { invalid } from "./errors.ts";
import { Claims } from "./indexeddb/claims.ts";
import { failure, openDatabase, startingWith } from "./indexeddb/database.ts";
import { SITE } from "./site.ts";
import type { Store, StoreRecord } from "./store.ts";
import { connectOn } from "./tabs/connect.ts";
import type { Site } from "./tabs/site.ts";

export interface IndexedDbStore extends Store {
  /** Closes the database. Close every client that uses it first. */
  close(): void;
}

/**
 * Opens or creates the database `name`. Of the tabs that subscribe under one name in it, one
 * receives items and the others wait their turn, unless they connect with `tabs: "share"`.
 */
export async function indexedDbStore(name: string = "restitch"): Promise<IndexedDbStore> {
  if (typeof name !== "string" || name === "") throw invalid("name", "must be a database's name");
  const fail = (cause: unknown): never => {
    throw failure(name, cause);
  };
  if (!("indexedDB" in globalThis)) fail(new Error("this runtime has no IndexedDB"));
  if (!globalThis.navigator?.locks) fail(new Error("Web Locks need a page on HTTPS or localhost"));
  const database = await openDatabase(name).catch(fail);
  const claims = new Claims(database);

  const site: Site = {
    address: (part) => JSON.stringify(["restitch", name, part]),
    claim: (part, options) => claims.take(part, site.address(part), options).catch(fail),
    commitWhole: (puts, deletes) => claims.commit(puts, deletes, true).catch(fail),
    async held() {
      const start = site.address("").slice(0, -2);
      const names = (await navigator.locks.query()).held?.map((lock) => lock.name ?? "") ?? [];
      return names.filter((lock) => lock.startsWith(start)).map((lock) => JSON.parse(lock)[2]);
    },
  };

  const store: IndexedDbStore = {
    async load(prefix) {
      const range = startingWith(prefix);
      const [keys, values] = await database
        .transact(
          "readonly",
          (records) => [records.getAllKeys(range), records.getAll(range)] as const,
        )
        .catch(fail);
      const stored = values.result as Uint8Array[];
      return keys.result.map((key, at): StoreRecord => [key as string, stored[at]!]);
    },
    commit: (puts, deletes) => claims.commit(puts, deletes).catch(fail),
    async lock(part, signal, onLost) {
      const { lost, release } = (await site.claim(part, { signal }))!;
      lost.addEventListener("abort", () => onLost?.());
      return release;
    },
    close: database.close,
  };
  return Object.assign(store, { [SITE]: connectOn(site) });
}
