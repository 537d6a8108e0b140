import assert from "node:assert/strict";
import { after, test } from "node:test";
import { indexedDbStore as openInNode } from "restitch/indexeddb";
import type {} from "./pages/store.ts";
import { newTab, startChromium } from "./support/chromium.ts";
import { serveScript } from "./support/site.ts";

const browser = await startChromium();
const site = await serveScript(new URL("pages/store.ts", import.meta.url));
const page = await newTab(browser);
await page.goto(site.url);
after(() => browser.close().then(site.close));

test("load returns exactly the records under a prefix, after deletes and a reopening", async () => {
  const loaded = await page.evaluate(async () => {
    const keys = ["a", "a/1", "a/\uffff\uffff", "a/😀", "a/gone", "a0", "b"];
    const writer = await indexedDbStore("prefixes");
    await writer.commit(
      keys.map((key, at) => [key, Uint8Array.of(at)]),
      [],
    );
    await writer.commit([], ["a/gone", "never there"]);
    writer.close();
    const reader = await indexedDbStore("prefixes");
    const values = async (prefix: string) =>
      [...(await reader.load(prefix))].map(([, value]) => value[0]).sort();
    return Promise.all(["a/", "", "c", "a/\uffff"].map(values));
  });
  assert.deepEqual(loaded, [[1, 2, 3], [0, 1, 2, 3, 5, 6], [], [2]]);
});

test("a commit that fails part way writes nothing", async () => {
  const [failure, left] = await page.evaluate(async () => {
    const store = await indexedDbStore("atomic");
    const failure = await failureOf(store.commit([["good", Uint8Array.of(1)]], [null as never]));
    return [failure, [...(await store.load(""))]] as const;
  });
  assert.match(failure, /^store-failed/);
  assert.deepEqual(left, []);
});

test("a full disk fails the commit with a typed error", async (t) => {
  const small = await serveScript(new URL("pages/store.ts", import.meta.url));
  const tab = await newTab(browser);
  t.after(() => tab.close().then(small.close));
  await tab.goto(small.url);
  const devtools = await tab.createCDPSession();
  await devtools.send("Storage.overrideQuotaForOrigin", { origin: small.url, quotaSize: 30_000 });
  const failure = await tab.evaluate(async () => {
    const noise = () => crypto.getRandomValues(new Uint8Array(60_000));
    return failureOf((await indexedDbStore()).commit([["big", noise()]], []));
  });
  assert.match(failure, /^store-failed: .*quota/i);
});

test("a connection that the browser dropped is opened again", async () => {
  const count = await page.evaluate(async () => {
    const store = await indexedDbStore("dropped");
    const { transaction } = IDBDatabase.prototype;
    IDBDatabase.prototype.transaction = function (...args) {
      IDBDatabase.prototype.transaction = transaction;
      this.close();
      return this.transaction(...args);
    };
    await store.commit([["key", Uint8Array.of(1)]], []);
    return [...(await store.load(""))].length;
  });
  assert.equal(count, 1);
});

test("transactions that abort with a lost connection are made again on one new connection", async () => {
  const outcome = await page.evaluate(async () => {
    const store = await indexedDbStore("lost");
    await store.commit([["before", Uint8Array.of(1)]], []);
    const restore = loseConnections({ failedOpens: 1 });
    const [, loaded] = await Promise.all([
      store.commit([["after", Uint8Array.of(2)]], []),
      store.load("before"),
    ]);
    const keys = [...(await store.load(""))].map(([key]) => key);
    return { loaded: [...loaded].length, keys, opened: restore() };
  });
  assert.deepEqual(outcome, { loaded: 1, keys: ["after", "before"], opened: 1 });
});

test("a connection that cannot be had again fails the commit, and the next one tries anew", async () => {
  const [during, afterwards] = await page.evaluate(async () => {
    const store = await indexedDbStore("gone");
    const commit = () => failureOf(store.commit([["key", Uint8Array.of(1)]], []));
    const restore = loseConnections({ failedOpens: Infinity });
    const during = await commit();
    restore();
    return [during, await commit()];
  });
  assert.match(during!, /^store-failed: .*server lost/);
  assert.equal(afterwards, "no failure");
});

test("an open store lets its database be deleted, and then refuses to write half a state", async () => {
  const failure = await page.evaluate(async () => {
    const store = await indexedDbStore("deleted");
    await new Promise((resolve) => (indexedDB.deleteDatabase("deleted").onsuccess = resolve));
    return failureOf(store.commit([["key", Uint8Array.of(1)]], []));
  });
  assert.match(failure, /^store-failed: .*deleted while in use/);
});

test("a closed store, another app's database and a bad name are typed errors", async () => {
  const [closed, foreign, newer, unnamed] = await page.evaluate(async () => {
    const store = await indexedDbStore("closed");
    store.close();
    indexedDB.open("foreign", 1);
    indexedDB.open("newer", 2);
    const calls = [store.load(""), ...["foreign", "newer", ""].map((name) => indexedDbStore(name))];
    return Promise.all(calls.map(failureOf));
  });
  assert.match(closed!, /^store-failed/);
  assert.match(foreign!, /^store-failed: .*a name of its own/);
  assert.match(newer!, /^store-version/);
  assert.match(unnamed!, /^invalid-argument/);
});

test("a name is locked within one database only", async () => {
  const held = await page.evaluate(async () => {
    const { signal } = new AbortController();
    for (const name of ["one", "two"]) await (await indexedDbStore(name)).lock("notes", signal);
    return (await navigator.locks.query()).held?.filter(({ mode }) => mode === "exclusive").length;
  });
  assert.equal(held, 2);
});

test("a runtime without IndexedDB is told so", async () => {
  await assert.rejects(openInNode(), { code: "store-failed", message: /has no IndexedDB/ });
});
