import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { connect } from "restitch/jetstream";
import { postgresStore } from "restitch/postgres";
import { hasApt } from "../../../testkit/servers/real/debian.ts";
import { startPgBouncer } from "../../../testkit/servers/real/pgbouncer.ts";
import { startPostgres } from "../../../testkit/servers/real/postgres.ts";
import { open, range } from "../store/support/harness.ts";
import { column, eventually, faultyLink, indexesOf, insert, LEASE_MS } from "./setup.ts";
import { service, sharedPostgres } from "./setup.ts";

const postgres = sharedPostgres();
const STEAL = "UPDATE restitch_records_locks SET holder = 1, expires_at = now()";

describe("takeovers and outages", { concurrency: 4 }, () => {
  test("a database that is down for longer than the core waits loses nothing", async (t) => {
    const own = await startPostgres();
    const { source, url, rows, written, filter, replica } = await service(t, own);
    // This lease outlasts the patience of a commit, and the default one below does not.
    const batches = await replica(insert, { leaseMs: 36_000 });
    // The store alone listens for this pool's errors.
    const pool = new pg.Pool({ connectionString: url });
    const store = await postgresStore(pool);
    const client = await open(t, connect, { urls: source.url, store });
    t.after(() => pool.end().then(own.stop));
    const seen = new Set<number>();
    const plain = client.subscribe<{ index: number }>(filter, { name: "plain" }).run((item) => {
      for (const index of indexesOf([item])) {
        assert.ok(item.redelivered || !seen.has(index));
        seen.add(index);
      }
    });
    source.events.generate(100);
    await written(100);

    const restarted = own.restart(33_000);
    await eventually(() => client.problems.length > 0);
    source.events.generate(100);
    await restarted;
    source.events.generate(100);
    await eventually(async () => (await rows().catch(() => [])).length >= 300 && seen.size === 300);
    await Promise.all([client.close(), plain, batches.client.close()]);
    assert.deepEqual(await rows(), range(0, 300));
    assert.equal(await batches.ended, undefined);
    for (const { problems } of [client, batches.client]) {
      assert.ok(problems.some(({ message }) => message.includes("ECONNREFUSED")));
      assert.ok(problems.some(({ code }) => code === "store-locked"));
    }
  });

  for (const pooled of [false, true]) {
    const name = `a holder cut off before its COMMIT blocks nobody${pooled ? ", behind PgBouncer" : ""}`;
    test(name, { skip: pooled && !hasApt }, async (t) => {
      const { source, url, rows, written, replica } = await service(t, postgres(), "n int UNIQUE");
      const pooler = pooled ? await startPgBouncer(url) : undefined;
      const via = pooler?.url ?? url;
      const link = await faultyLink(t, via);
      const first = await replica(insert, { via: link.url });
      source.events.generate(2000);
      await written(2000);
      const second = await replica(insert, { via });
      t.after(() => pooler?.stop());
      await eventually(() => second.sub.status.get().waitingFor === "lock");

      link.silenceAt = "COMMIT\0";
      source.events.generate(2000);
      await written(4000);
      assert.ok(link.isSilent);
      await eventually(() => first.sub.status.get().waitingFor === "lock");

      link.isSilent = false;
      await second.client.close();
      source.events.generate(2000);
      await written(6000);
      assert.deepEqual(await rows(), range(0, 6000));
    });
  }

  test("the taker ends a transaction that is not idle", async (t) => {
    const { source, url, rows, written, replica } = await service(t, postgres(), "n int UNIQUE");
    const link = await faultyLink(t, url);
    const stuck: typeof insert = async (items, db) => {
      if (indexesOf(items).length === 0) return;
      await insert(items, db);
      const sleeping = db.query("SELECT pg_sleep(600)");
      void sleep(200).then(() => (link.isSilent = true));
      await sleeping;
    };
    await replica(stuck, { via: link.url });
    source.events.generate(10);
    await eventually(() => link.isSilent);
    await replica();
    await written(10);
    assert.deepEqual(await rows(), range(0, 10));
    link.isSilent = false;
  });

  test("a holder that is ousted during its handler commits nothing", async (t) => {
    const { source, pool, rows, written, replica } = await service(t, postgres(), "n int, t text");
    let isOusted = false;
    const { client } = await replica(
      async (items, db) => {
        const turn = isOusted ? "later" : "ousted";
        const indexes = indexesOf(items);
        await db.query("INSERT INTO rows SELECT unnest($1::int[]), $2", [indexes, turn]);
        if (indexes.length > 0 && !isOusted) isOusted = !!(await pool.query(STEAL));
      },
      // It would learn of the takeover from a renewal only much later.
      { leaseMs: 600_000 },
    );
    source.events.generate(50);
    await written(50);
    assert.deepEqual(await rows(), range(0, 50));
    assert.deepEqual(await column(pool, "SELECT DISTINCT t FROM rows"), ["later"]);
    assert.match(client.problems[0]!.message, /another replica has taken over/);
  });

  test("a commit whose answer is lost is not applied again", async (t) => {
    const { source, url, rows, written, replica } = await service(t, postgres());
    const link = await faultyLink(t, url);
    const { client, sub } = await replica(insert, { via: link.url, leaseMs: 60_000 });
    await sub.caughtUp();
    for (const total of [50, 100, 150]) {
      link.cutAnswerTo = "COMMIT\0";
      source.events.generate(50);
      await written(total);
      await eventually(() => !link.cutAnswerTo);
    }
    await client.close();
    assert.deepEqual(await rows(), range(0, 150));
    assert.deepEqual([...new Set(client.problems.map(({ code }) => code))], ["store-failed"]);
  });

  test("a database that has lost its latest commits is filled again", async (t) => {
    const { source, pool, rows, written, replica } = await service(t, postgres());
    await replica();
    source.events.generate(50);
    await written(50);
    // As after a failover to a standby that lagged.
    const tables = ["restitch_records_locks", "restitch_records", "rows"];
    const forEach = (sql: (table: string) => string) =>
      pool.query(`BEGIN ISOLATION LEVEL REPEATABLE READ; ${tables.map(sql).join(";")}; COMMIT`);
    await forEach((table) => `CREATE TABLE old_${table} AS TABLE ${table}`);
    source.events.generate(50);
    await written(100);
    await pool.query(
      tables.map((it) => `DELETE FROM ${it}; INSERT INTO ${it} TABLE old_${it}`).join(";"),
    );
    source.events.generate(50);
    await written(150);
    assert.deepEqual(await rows(), range(0, 150));
  });

  test("a quiet holder keeps its name, on a pool of one connection", async (t) => {
    const { source, pool, written, replica } = await service(t, postgres());
    const first = await replica(insert, { max: 1 });
    source.events.generate(10);
    await written(10);
    const holder = () => column(pool, "SELECT holder FROM restitch_records_locks");
    const before = await holder();
    const second = await replica();
    await sleep(LEASE_MS * 2);
    assert.deepEqual(await holder(), before);
    assert.equal(second.sub.status.get().waitingFor, "lock");

    await second.client.close();
    assert.equal(await second.ended, undefined);
    assert.deepEqual(await holder(), before);
    await first.client.close();
    await first.pool.end();
    assert.deepEqual(await holder(), []);
  });
});
