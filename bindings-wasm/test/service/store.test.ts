import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { connect } from "restitch/jetstream";
import { connect as connectNostr } from "restitch/nostr";
import { postgresStore, type Transaction } from "restitch/postgres";
import { ScriptedJetstream } from "../../../testkit/servers/jetstream/server.ts";
import { nowSeconds, signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import { FaultProxy } from "../../../testkit/net/fault-proxy.ts";
import { ascending, open, range } from "../store/support/harness.ts";
import { column, eventually, faultyLink, indexesOf, insert, LEASE_MS } from "./setup.ts";
import { openPool, service, sharedPostgres } from "./setup.ts";

const postgres = sharedPostgres();
const NEVER = new AbortController().signal;

describe("the store", () => {
  test("names, keys and table names stay text", async (t) => {
    const pool = openPool(t, await postgres().createDatabase());
    await pool.query('CREATE SCHEMA "a.b"; CREATE TABLE kept ()');
    const table = `x"; DROP TABLE kept; -- $1 'é`;
    const opening = range(0, 5).map(() => postgresStore(pool, { schema: "a.b", table }));
    const store = (await Promise.all(opening))[0]!;
    const names = ["p/%_'\\\"{,}/", "p/ab'\\\"{,}/"];
    const releases = await Promise.all(names.map((name) => store.lock(name, NEVER)));
    t.after(() => releases.forEach((release) => release()));
    const bytes = Uint8Array.from(range(0, 256));
    await store.commit(
      names.flatMap((name) => ["NULL", "gone"].map((key) => [name + key, bytes] as never)),
      [],
    );
    await store.commit([], [`${names[0]}gone`]);

    const loaded = [...(await store.load(names[0]!))].map(([key, value]) => [key, [...value]]);
    assert.deepEqual(loaded, [[`${names[0]}NULL`, [...bytes]]]);
    const list = "SELECT tablename FROM pg_tables WHERE schemaname IN ('a.b', 'public') ORDER BY 1";
    assert.deepEqual(await column(pool, list), ["kept", table, `${table}_locks`]);
    await assert.rejects(store.commit([["p/unheld/state", bytes]], []), { code: "store-locked" });
  });

  test("wrong arguments name their field", async (t) => {
    const { pool, source } = await service(t, postgres());
    const refuses = (call: Promise<unknown>, field: string) =>
      assert.rejects(call, { code: "invalid-argument", field });
    await refuses(postgresStore(new pg.Client() as never), "pool");
    await refuses(postgresStore(pool, { table: "é".repeat(29) }), "table");
    await refuses(postgresStore(pool, { schema: "a\0" }), "schema");
    await refuses(postgresStore(pool, { leaseMs: "1; --" as never }), "leaseMs");
    await refuses(postgresStore(pool, { tabel: "a" } as never), "tabel");

    const store = await postgresStore(pool);
    await refuses(connect({ urls: source.url, store, tabs: "share" }), "tabs");
    const client = await open(t, connect, { urls: source.url, store });
    const other = await open(t, connect, { urls: source.url });
    await refuses(store.run(client.subscribe(), insert as never), "subscription");
    await refuses(store.run(other.subscribe({}, { name: "a" }), insert as never), "subscription");
    const run = store.run as (...args: unknown[]) => Promise<void>;
    await refuses(run(client.subscribe({}, { name: "a" }), insert, { concurrency: 4 }), "options");
    const long = client.subscribe({}, { name: "x".repeat(4000) });
    await assert.rejects(run(long, insert), /over 2000 bytes/);
  });

  test("a refused login and a missing right are named, and existing tables need no right to create", async (t) => {
    const { url, pool, source, replica, written } = await service(t, postgres());
    const via = Object.assign(new URL(url), { username: "plain", password: "secret" }).href;
    const failsWith = (message: RegExp) =>
      assert.rejects(postgresStore(openPool(t, via)), { code: "store-failed", message });
    await failsWith(/password authentication failed/);
    await pool.query("CREATE ROLE plain LOGIN PASSWORD 'secret'");
    await failsWith(/permission denied for schema public/);

    await postgresStore(pool);
    await pool.query(
      "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO plain",
    );
    await pool.query("ALTER ROLE plain SET default_transaction_isolation = serializable");
    const { ended } = await replica(insert, { via });
    source.events.generate(10);
    await written(10);
    await pool.query("REVOKE INSERT ON restitch_records FROM plain");
    source.events.generate(10);
    const error = await ended;
    assert.equal(error?.code, "store-failed");
    assert.match(error.message, /permission denied for table restitch_records/);
    assert.deepEqual(await column(pool, "SELECT count(*)::integer FROM rows"), [10]);
  });
});

describe("store.run", () => {
  const FAULTS: Record<string, [(db: Transaction) => unknown, RegExp]> = {
    throws: [() => assert.fail("no good"), /no good/],
    "swallows an SQL error": [
      (db) => db.query("SELECT 1 / 0").catch(() => {}),
      /savepoint: division by zero/,
    ],
    "passes too few values": [(db) => db.query("SELECT $1::int, $2::int", [1]), /bind message/],
    "breaks a deferred constraint": [(db) => db.query("INSERT INTO rows VALUES (70)"), /unique/],
    "ends the transaction": [(db) => db.query("ROLLBACK"), /use a savepoint/],
    commits: [(db) => db.query({ text: " commit" }), /use a savepoint/],
  };
  for (const [name, [fault, message]] of Object.entries(FAULTS)) {
    test(`a handler that ${name} fails the run, and loses nothing`, async (t) => {
      const columns = "n integer UNIQUE DEFERRABLE INITIALLY DEFERRED";
      const { source, rows, written, replica } = await service(t, postgres(), columns);
      source.events.generate(1000);
      const { ended } = await replica(async (items, db) => {
        await insert(items, db);
        if (indexesOf(items).includes(70)) await fault(db);
      });
      const error = await ended;
      assert.equal(error?.code, "handler-failed");
      assert.match(error.message, message);
      assert.ok((await rows()).length <= 70);

      await replica();
      await written(1000);
      assert.deepEqual(await rows(), range(0, 1000));
    });
  }

  test("a batch comes again after a deadlock, and its transaction ends with the handler", async (t) => {
    const { source, rows, written, replica } = await service(t, postgres());
    const used: Transaction[] = [];
    source.events.generate(100);
    const { client } = await replica(async (items, db) => {
      await insert(items, db);
      if (used.push(db) === 1) await db.query("DO 'BEGIN RAISE deadlock_detected; END'");
    });
    await written(100);
    assert.deepEqual(await rows(), range(0, 100));
    assert.match(client.problems[0]!.message, /deadlock/);
    assert.throws(() => used[0]!.query("SELECT"), { code: "invalid-state" });
  });

  test("a handler may set the search path", async (t) => {
    const { source, replica, written, rows } = await service(t, postgres());
    await replica(async (items, db) => {
      await insert(items, db);
      await db.query("SET LOCAL search_path = pg_catalog");
    });
    source.events.generate(3);
    await written(3);
    assert.deepEqual(await rows(), range(0, 3));
  });

  test("a close that has lost its name to a full pool says so", async (t) => {
    const { source, replica } = await service(t, postgres());
    const { sub, ended } = await replica(
      async (items, db) => {
        if (indexesOf(items).length === 0) return;
        sub.close().catch(() => {});
        await db.query("SELECT pg_sleep(10)");
      },
      { max: 1, leaseMs: 2000 },
    );
    source.events.generate(1);
    assert.match((await ended)!.message, /not renewed for 2000 ms: no free connection in the pool/);
  });

  test("a slow handler gets smaller batches", async (t) => {
    const { source, written, replica } = await service(t, postgres());
    const sizes: number[] = [];
    source.events.generate(200);
    const handler: typeof insert = async (items, db) => {
      sizes.push(items.length);
      await sleep(items.length * 25);
      await insert(items, db);
    };
    await replica(handler, { leaseMs: 10_000 });
    await written(200);
    assert.ok(Math.max(...sizes) > 40 && sizes.slice(-2).every((size) => size <= 40), `${sizes}`);
  });

  test("a handler may await a close, which writes the rest of what was taken", async (t) => {
    const { source, rows, replica } = await service(t, postgres());
    source.events.generate(500);
    const { client, ended } = await replica(async (items, db) => {
      await insert(items, db);
      if (items.some(({ type }) => type === "caughtUp")) await client.close();
    });
    assert.equal(await ended, undefined);
    assert.deepEqual(await rows(), range(0, 500));
    assert.deepEqual(client.problems, []);
  });

  test("an item that does not move the position is written too", async (t) => {
    const { source, written, replica } = await service(t, postgres());
    let catchUps = 0;
    const { client } = await replica((items, db) => {
      catchUps += items.filter(({ type }) => type === "caughtUp").length;
      return insert(items, db);
    });
    source.events.generate(1);
    await written(1);
    for (const count of [1, 2, 3]) {
      await eventually(() => catchUps >= count);
      await client.pause();
      client.resume();
    }
    assert.ok(catchUps >= 3);
  });

  test("a takeover on another Jetstream instance repeats nothing", async (t) => {
    const { source, pool, rows, written, replica } = await service(t, postgres());
    const first = await replica();
    source.events.generate(500);
    await written(500);
    await first.client.close();

    const other = await ScriptedJetstream.start({ firstSeq: 9000 }, source.events);
    t.after(() => other.close());
    const store = await postgresStore(pool);
    const client = await open(t, connect, { urls: other.url, store });
    const running = store.run(client.subscribe({}, { name: "it's/a name" }), insert as never);
    source.events.generate(500);
    await written(1000);
    await Promise.all([client.close(), running]);
    assert.deepEqual(await rows(), range(0, 1000));
    assert.ok(other.eventsSent > 500);
  });

  test("on Nostr, a takeover does not repeat the resume window", async (t) => {
    const { pool, rows, written } = await service(t, postgres());
    const relay = await ScriptedRelay.start();
    t.after(() => relay.close());
    const store = await postgresStore(pool);
    const client = await open(t, connectNostr, { relays: relay.url, store });
    const notes = client.subscribe({ kinds: [1], since: nowSeconds() - 60 }, { name: "notes" });
    const running = store.run(notes, (items, db) => {
      const numbers = items.flatMap((item) => (item.type === "event" ? item.event.content : []));
      return db.query("INSERT INTO rows SELECT unnest($1::integer[])", [numbers]);
    });
    let total = 0;
    for (let turn = 0; turn < 3; turn++) {
      if (turn > 0) await pool.query("DELETE FROM restitch_records_locks");
      relay.publish(signedEvents(40, () => ({ content: String(total++) })));
      await written(total);
    }
    await Promise.all([client.close(), running]);
    assert.deepEqual(await rows(), range(0, total));
    assert.equal(client.problems.filter(({ code }) => code === "store-locked").length, 2);
  });
});

test("each replica has an outbox, and one sends the writes of another that has gone", async (t) => {
  const url = await postgres().createDatabase();
  const relay = await ScriptedRelay.start();
  const proxy = await FaultProxy.start(relay.url);
  t.after(() => Promise.all([proxy.close(), relay.close()]));
  const link = await faultyLink(t, url);
  const replica = async (via: string) => {
    const store = await postgresStore(openPool(t, via), { leaseMs: LEASE_MS });
    return open(t, connectNostr, { relays: proxy.url, store });
  };
  proxy.refuse();
  const [closes, stays, dies] = [await replica(url), await replica(url), await replica(link.url)];
  let total = 0;
  const events = signedEvents(3, () => ({ content: String(total++) }));
  for (const [at, client] of [closes, stays, dies].entries())
    await client.publish(events[at]!, { outbox: true });

  link.isSilent = true;
  await closes.close();
  await eventually(async () => (await stays.outbox.list()).length === 3);
  proxy.refuse(false);
  await eventually(async () => (await stays.outbox.list()).length === 0);
  const arrived = await stays.query({ kinds: [1] });
  assert.deepEqual(ascending(arrived.events.map(({ content }) => Number(content))), [0, 1, 2]);
  const left = "SELECT key FROM restitch_records WHERE key LIKE '%/outbox/%'";
  const pool = openPool(t, url);
  await eventually(async () => (await column(pool, left)).length === 0);
  link.isSilent = false;
});
