import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ScriptedJetstream } from "../../../testkit/servers/jetstream/server.ts";
import { startPostgres } from "../../../testkit/servers/real/postgres.ts";
import { range } from "../store/support/harness.ts";
import { startProgram } from "../store/support/program.ts";
import { column, eventually, openPool } from "./setup.ts";

const EVENTS = 100_000;
const KILLS = 20;
const BURST = 4000;
const TAKEOVER_MS = 15_000;
const SEED = process.env.RESTITCH_SEED ?? "1";
const INDEXER = new URL("../../../examples/indexer/main.ts", import.meta.url);

type Replica = ReturnType<typeof startProgram>;

const seededBelow = (limit: number, label: string) =>
  createHash("sha256").update(`${SEED} ${label}`).digest().readUInt32BE() % limit;

const holds = ({ lines }: Replica) => ["catchingUp", "live"].includes(lines.at(-1)!);
const standsBy = ({ lines }: Replica) => lines.at(-1) === "standing by";

test(`two indexers, ${KILLS} kills, a freeze and a database restart: each row once`, async (t) => {
  const source = await ScriptedJetstream.start();
  const database = await startPostgres();
  const pool = openPool(t, database.url);
  t.after(() => Promise.all([source.close(), database.stop()]));
  const count = async () => Number((await column(pool, "SELECT count(*) FROM posts"))[0]);
  const holderNow = async () =>
    (await column(pool, "SELECT holder FROM restitch_records_locks"))[0];

  /** The default lease is 10 s, so most kills have a shorter one. */
  async function start(isDefault: boolean): Promise<Replica> {
    const lease = ["env", `LEASE_MS=${isDefault ? "" : 1500}`];
    const replica = startProgram(t, INDEXER, [source.url, database.url], lease);
    await replica.printed(/^standing by/);
    return replica;
  }

  /** Publishes a burst, and resolves soon after its first rows, with the rest on their way. */
  async function untilBusy(label: string): Promise<void> {
    const before = await count();
    source.events.generate(BURST / 2);
    await eventually(async () => (await count()) > before);
    source.events.generate(BURST / 2);
    await sleep(seededBelow(150, label));
  }

  let pair = [await start(false), await start(false)];
  async function roles(): Promise<[holder: Replica, other: Replica]> {
    await eventually(() => pair.some(holds) && pair.some(standsBy));
    return [pair.find(holds)!, pair.find(standsBy)!];
  }

  async function takeoverAfter(fault: () => unknown, other: Replica): Promise<number> {
    const began = performance.now();
    await fault();
    await eventually(() => holds(other));
    return Math.round(performance.now() - began);
  }

  await roles();
  await eventually(() => source.connections > 0);
  await eventually(async () => (await column(pool, "SELECT key FROM restitch_records")).length > 0);
  const afterKills: number[] = [];
  let interrupted = 0;
  for (let kill = 1; kill <= KILLS; kill++) {
    await untilBusy(`kill ${kill}`);
    const [holder, other] = await roles();
    const fault = async () => {
      assert.equal(await holder.stop("SIGKILL"), "SIGKILL", holder.errorLines.join("\n"));
      if ((await count()) < source.events.length) interrupted++;
    };
    afterKills.push(await takeoverAfter(fault, other));
    // The last to be killed, and both that remain, have default options.
    pair = [other, await start(kill >= KILLS - 2)];
  }

  // The holder is frozen inside its transaction, whose INSERT waits for this lock until then.
  const [frozen, taker] = await roles();
  const frozenHolder = await holderNow();
  const blocker = await pool.connect();
  await blocker.query("BEGIN; LOCK posts IN SHARE MODE");
  source.events.generate(BURST);
  const blocked = "SELECT pid FROM pg_locks WHERE NOT granted AND relation = 'posts'::regclass";
  await eventually(async () => (await column(pool, blocked)).length > 0);
  const afterFreeze = await takeoverAfter(async () => {
    frozen.signal("SIGSTOP");
    await blocker.query("ROLLBACK").finally(() => blocker.release());
  }, taker);
  await eventually(async () => (await count()) >= source.events.length);
  assert.notEqual(await holderNow(), frozenHolder);
  frozen.signal("SIGCONT");
  await eventually(() => standsBy(frozen));

  // It is down for longer than a lease.
  await untilBusy("restart");
  const restarted = database.restart(12_000);
  source.events.generate(EVENTS - source.events.length);
  await restarted;
  await eventually(async () => (await count().catch(() => 0)) >= EVENTS);

  const [holder, other] = await roles();
  const afterStop = await takeoverAfter(() => holder.stop("SIGTERM"), other);
  await eventually(() => other.lines.at(-1) === "live");
  assert.deepEqual([await holder.ended, await other.stop("SIGTERM")], [0, 0]);

  const rkeys = await column(pool, "SELECT rkey FROM posts ORDER BY rkey");
  assert.deepEqual(rkeys.map(Number), range(0, EVENTS));
  assert.deepEqual(await column(pool, "SELECT reason FROM gaps"), []);
  assert.equal(await holderNow(), undefined);
  assert.ok(interrupted > 0, "the kills interrupted work");
  assert.ok(Math.max(...afterKills, afterFreeze) < TAKEOVER_MS, `${afterKills}, ${afterFreeze}`);
  t.diagnostic(
    `${interrupted} of ${KILLS} kills left rows unwritten; takeovers in ms: ${afterKills}`,
  );
  t.diagnostic(`takeover after SIGSTOP ${afterFreeze} ms, after SIGTERM ${afterStop} ms`);
});
