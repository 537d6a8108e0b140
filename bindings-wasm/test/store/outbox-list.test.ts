import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { connect } from "restitch/custom";
import { sqliteStore } from "restitch/sqlite";
import { PlantServer } from "../../../testkit/servers/plant/server.ts";
import { PLANT } from "../custom/setup.ts";
import { eventually, idsOf, World } from "../nostr/world.ts";
import { databasePath } from "./support/harness.ts";

test("after a kill, three queued posts are listed, and only a cancelled one is not sent", async (t) => {
  const [world, path] = [new World(), databasePath(t)];
  const stages = [await world.relay(), await world.relay()];
  const urls = stages.map(({ proxy }) => (proxy.refuse(), proxy.url));
  try {
    const queuer = spawn(process.execPath, [
      fileURLToPath(new URL("queuer.ts", import.meta.url)),
      path,
      ...urls,
    ]);
    const ids = JSON.parse(String((await once(queuer.stdout, "data"))[0]));
    queuer.kill("SIGKILL");
    await once(queuer, "exit");

    const { outbox } = await world.client(urls, { store: await sqliteStore(path) });
    const waiting = await outbox.list();
    assert.deepEqual(
      waiting.map(({ event }) => event.id),
      ids,
    );
    assert.deepEqual(
      waiting[0].relays.map(({ status }) => status),
      ["queued", "queued"],
    );
    const sizes: number[] = [];
    outbox.watch((writes) => sizes.push(writes.length));
    assert.deepEqual([await outbox.cancel(ids[1]), await outbox.cancel(ids[1])], [true, false]);
    const last = outbox.result(ids[2]);
    for (const { proxy } of stages) proxy.refuse(false);
    assert.equal((await last).accepted, true);
    await eventually(() => sizes.at(-1) === 0);
    assert.ok(sizes.includes(2));
    for (const { relay } of stages) assert.deepEqual(idsOf(relay.log.published), [ids[0], ids[2]]);
  } finally {
    await world.close();
  }
});

test("a custom client lists, cancels and awaits its writes", async (t) => {
  const server = await PlantServer.start();
  const client = await connect({ url: server.url, protocol: PLANT });
  t.after(() => client.close().then(() => server.close()));
  await client.pause();
  for (const id of ["a", "b"]) await client.write("valve", id, { outbox: true, id });
  const listed = (await client.outbox.list()).map(({ id, name, values, sent }) => [
    id,
    name,
    values,
    sent,
  ]);
  assert.deepEqual(
    listed,
    ["a", "b"].map((id) => [id, "write", { topic: "valve", value: id }, false]),
  );
  assert.equal(await client.outbox.cancel("a"), true);
  await assert.rejects(client.outbox.result("a"), { code: "cancelled" });
  client.resume();
  assert.equal((await client.outbox.result("b")).queued, false);
  assert.deepEqual(
    server.commands.filter(({ op }) => op === "write").map(({ value }) => value),
    ["b"],
  );
});
