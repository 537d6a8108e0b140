import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test, type TestContext } from "node:test";
import { setImmediate } from "node:timers/promises";
import type { Store } from "restitch";
import { sqliteStore } from "restitch/sqlite";
import { backlog, generate, indexOf, openJetstream } from "../jetstream/setup.ts";
import { Account, CONSUMER } from "./support/account.ts";
import { databasePath, range, Tape, until } from "./support/harness.ts";
import { startProgram } from "./support/program.ts";
import { remoteServers } from "./support/remote.ts";
import { reseal } from "./support/reseal.ts";

const { jetstream } = remoteServers();

const NAMED = { name: "service", ack: "onNext" } as const;

const contents = async (store: Store) =>
  new Map([...(await store.load(""))].map(([key, value]) => [key, Buffer.from(value)]));

/** A database whose subscription has consumed ten events, and a server that has five more. */
async function usedDatabase(t: TestContext) {
  const server = await jetstream(t);
  const start = await backlog(server, 10);
  const file = databasePath(t);
  const store = await sqliteStore(file);
  const read = async (from: Store) => {
    const client = await openJetstream(t, server, { store: from });
    return { client, tape: new Tape(client.subscribe(start, NAMED)) };
  };
  const { client, tape } = await read(store);
  await tape.take(10, "event");
  await client.close();
  await generate(server, 5);
  const consumerArgs = ["jetstream", server.url, file, String(start.cursor)];
  return { server, file, store, read, consumerArgs };
}

test("a second process on a name is refused until the first dies", async (t) => {
  const { server, store, read, consumerArgs } = await usedDatabase(t);
  const holder = startProgram(t, CONSUMER, consumerArgs);
  await holder.printed(/^event 14/);
  const { client, tape } = await read(store);
  const error = await tape.ended;
  assert.equal(error?.code, "store-locked");
  assert.match(error.message, /another client or process is using .*service/);
  await new Tape(client.subscribe({ cursor: 0 }, { ...NAMED, name: "other" })).take(15, "event");

  await generate(server, 1);
  await holder.printed(/^event 15/);
  await holder.stop("SIGKILL");
  await generate(server, 1);
  const successor = await read(store);
  await until(() => successor.tape.items.map(indexOf).includes(16));
});

test("a refused second client in the holder's process does not free the name", async (t) => {
  const { store, read, consumerArgs } = await usedDatabase(t);
  await (await read(store)).tape.take(5, "event");
  assert.equal((await (await read(store)).tape.ended)?.code, "store-locked");
  const outsider = startProgram(t, CONSUMER, consumerArgs);
  await outsider.printed(/^failed RestitchError store-locked/);
});

test("a full disk is a typed error, and the next run resumes from the last commit", async (t) => {
  const server = await jetstream(t);
  const { cursor } = await backlog(server, 1500);
  const args = ["jetstream", server.url, databasePath(t), String(cursor)];
  const sizeLimit = ["bash", "-c", 'trap "" XFSZ; ulimit -f 96; exec "$@"', "bash"];
  const cramped = startProgram(t, CONSUMER, args, sizeLimit);
  assert.equal(await cramped.ended, 1);
  assert.equal(cramped.lines.at(-1), "failed RestitchError store-failed");
  assert.ok(cramped.lines.some((line) => /^committed \d/.test(line)));

  const account = new Account();
  account.addRun(cramped.lines);
  const roomy = startProgram(t, CONSUMER, args);
  await roomy.printed(/^event 1499/);
  assert.equal(await roomy.stop("SIGTERM"), 0);
  account.addRun(roomy.lines);
  account.assertComplete(1500);
  assert.ok(account.repeats > 0);
});

test("a commit that keeps failing is a typed error, and changes nothing", async (t) => {
  const { store, read } = await usedDatabase(t);
  const before = await contents(store);
  // SQLite refuses the last record, after it has taken the others.
  const commit: Store["commit"] = (puts, deletes) =>
    store.commit([...puts, ["refused", null as never]], deletes);
  const { tape } = await read({ ...store, commit });
  assert.equal((await tape.ended)?.code, "store-failed");
  assert.deepEqual(tape.items, []);
  assert.deepEqual(await contents(store), before);
  assert.deepEqual((await (await read(store)).tape.take(5, "event")).map(indexOf), range(10, 15));
});

for (const closes of ["client", "subscription"]) {
  test(`a ${closes} that its signal closes reports a failed last commit as such`, async (t) => {
    const { server, store } = await usedDatabase(t);
    const stop = new AbortController();
    const signalOf = (owner: string) => (owner === closes ? stop.signal : undefined);
    const commit: Store["commit"] = (puts, deletes) =>
      stop.signal.aborted ? Promise.reject(new Error("no room")) : store.commit(puts, deletes);
    const options = { store: { ...store, commit }, signal: signalOf("client") };
    const client = await openJetstream(t, server, options);
    const sub = client.subscribe({}, { ...NAMED, signal: signalOf("subscription") });
    await new Tape(sub).take(5, "event");
    stop.abort();
    await assert.rejects((closes === "client" ? client : sub).close(), { code: "store-failed" });
    await setImmediate();
    const codes = new Set(client.problems.map((problem) => problem.code));
    assert.deepEqual([...codes], ["store-failed"]);
  });
}

test("a commit waits for the app's own transaction without blocking it", async (t) => {
  const file = databasePath(t);
  const store = await sqliteStore(file);
  const app = process.versions.bun
    ? new (await import(String("bun:sqlite"))).Database(file)
    : new (await import("node:sqlite")).DatabaseSync(file);
  app.exec("BEGIN IMMEDIATE");
  const committed = store.commit([["key", Uint8Array.of(1)]], []);
  setTimeout(() => app.exec("COMMIT"), 20);
  await committed;
  assert.deepEqual([...(await contents(store)).keys()], ["key"]);
  app.close();
  store.close();
});

test("a commit that fails once is reported and repeated", async (t) => {
  const { store, read } = await usedDatabase(t);
  let commits = 0;
  const commit: Store["commit"] = (puts, deletes) =>
    ++commits === 1 ? Promise.reject(new Error("the disk hiccuped")) : store.commit(puts, deletes);
  const { client, tape } = await read({ ...store, commit });
  assert.deepEqual((await tape.take(5, "event")).map(indexOf), range(10, 15));
  assert.deepEqual(
    client.problems.map((problem) => problem.code),
    ["store-failed"],
  );
});

for (const [what, code, change] of [
  [
    "a flipped bit",
    "store-corrupt",
    (value) => value.map((byte, at) => (at === 2 ? byte ^ 1 : byte)),
  ],
  ["its end cut off", "store-corrupt", (value) => value.subarray(0, 3)],
  ["a newer format", "store-version", (value) => reseal(value, 3)],
] as [string, string, (value: Uint8Array) => Uint8Array][]) {
  test(`any record with ${what} gives ${code}, and changes nothing`, async (t) => {
    const { store, read } = await usedDatabase(t);
    const intact = await contents(store);
    assert.ok(intact.size >= 2);
    for (const [key, value] of intact) {
      assert.deepEqual(reseal(value, 2), value);
      await store.commit([[key, change(value)]], []);
      const before = await contents(store);
      const { client, tape } = await read(store);
      assert.equal((await tape.ended)?.code, code, key);
      await client.close();
      assert.deepEqual(tape.items, []);
      assert.deepEqual(await contents(store), before);
      await store.commit([[key, value]], []);
    }
  });
}

for (const [part, from] of [
  ["header", 0],
  ["table", 4096],
] as const) {
  test(`a database with a damaged ${part} gives store-corrupt, and is left alone`, async (t) => {
    const { file, store, consumerArgs } = await usedDatabase(t);
    store.close();
    const damaged = readFileSync(file).fill("damage", from);
    writeFileSync(file, damaged);
    const program = startProgram(t, CONSUMER, consumerArgs);
    assert.equal(await program.ended, 1);
    assert.equal(program.lines.at(-1), "failed RestitchError store-corrupt");
    assert.ok(readFileSync(file).equals(damaged));
  });
}
