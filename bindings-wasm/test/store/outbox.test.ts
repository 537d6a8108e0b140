import assert from "node:assert/strict";
import { memoryStore, type Store } from "restitch";
import { connect as connectCustom } from "restitch/custom";
import { signedEvent } from "../../../testkit/servers/nostr/events.ts";
import { PlantServer } from "../../../testkit/servers/plant/server.ts";
import { PLANT } from "../custom/setup.ts";
import { eventually, idsOf, suite, test } from "../nostr/world.ts";
import { QUICK_RETRY } from "./support/harness.ts";

const OUTBOX = { outbox: true };

/** A write's call may have ended as queued before the clear. */
const isQueuedOrCancelled = (call: Promise<{ queued: boolean }>) =>
  call.then(
    ({ queued }) => queued,
    ({ code }) => code === "cancelled",
  );

async function recordHolding(store: Store, text: string) {
  const find = async () =>
    [...(await store.load(""))].find(([, value]) => Buffer.from(value).includes(text));
  await eventually(find);
  return (await find())!;
}

suite("outbox.clear()", () => {
  test("a waiting publish is never sent, by this client or the next", async (world) => {
    const { relay, proxy } = await world.relay();
    const store = memoryStore();
    const [dropped, later] = [signedEvent(), signedEvent()];
    proxy.refuse();
    const client = await world.client(proxy.url, { store });
    const ended = isQueuedOrCancelled(client.publish(dropped, OUTBOX));
    await recordHolding(store, dropped.id);
    await client.outbox.clear();
    assert.ok(await ended);
    await client.close();
    proxy.refuse(false);
    await (await world.client(proxy.url, { store })).publish(later, OUTBOX);
    await eventually(() => relay.log.published.length > 0);
    assert.deepEqual(idsOf(relay.log.published), [later.id]);
  });

  test("a damaged record is erased, and the outbox works again", async (world) => {
    const { relay, proxy } = await world.relay();
    const store = memoryStore();
    const [damaged, later] = [signedEvent(), signedEvent()];
    proxy.refuse();
    const first = await world.client(proxy.url, { store });
    const ended = isQueuedOrCancelled(first.publish(damaged, OUTBOX));
    const [key, value] = await recordHolding(store, damaged.id);
    await first.close();
    await ended;
    await store.commit([[key, value.slice(0, -9)]], []);
    proxy.refuse(false);
    const client = await world.client(proxy.url, { store });
    await client.outbox.clear();
    await client.publish(later, OUTBOX);
    await eventually(() => relay.log.published.length > 0);
    assert.deepEqual(idsOf(relay.log.published), [later.id]);
  });

  test("a custom protocol's waiting write is never sent", async (world) => {
    const plant = await PlantServer.start();
    world.defer(() => plant.close());
    const proxy = await world.proxy(plant.url);
    const store = memoryStore();
    proxy.refuse();
    const options = { url: proxy.url, protocol: PLANT, store, retry: QUICK_RETRY, onError() {} };
    const client = await connectCustom(options);
    world.defer(() => client.close());
    const ended = isQueuedOrCancelled(client.write("valve", "dropped", OUTBOX));
    await recordHolding(store, "dropped");
    await client.outbox.clear();
    assert.ok(await ended);
    proxy.refuse(false);
    await client.write("valve", "later", OUTBOX);
    const written = () => plant.commands.filter(({ op }) => op === "write");
    await eventually(() => written().length > 0);
    assert.deepEqual(
      written().map(({ value }) => value),
      ["later"],
    );
  });
});
