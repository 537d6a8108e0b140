// One outbox for all of a site's tabs, and names that a frozen tab cannot keep.

import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { CustomClient } from "restitch/custom";
import { FaultProxy } from "../../../testkit/net/fault-proxy.ts";
import { waitFor } from "../../../testkit/net/wait-for.ts";
import { type NostrEvent, signedEvent } from "../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import { PlantServer } from "../../../testkit/servers/plant/server.ts";
import { PLANT } from "../custom/setup.ts";
import type { Got } from "./pages/tab.ts";
import { startChromium, until } from "./support/chromium.ts";
import { serveTabs, type Tab } from "./support/tabs.ts";

const tabsOf = await serveTabs(await startChromium());
const content = ({ event }: Got) => (event as NostrEvent).content;

async function startSite(t: TestContext, options: object = {}) {
  const relay = await ScriptedRelay.start();
  const proxy = await FaultProxy.start(relay.url);
  t.after(() => Promise.all([proxy.close(), relay.close()]));
  const sent = () => relay.log.published.map(({ content }) => content).sort();
  return { relay, proxy, sent, open: tabsOf(t, "nostr", { relays: proxy.url, ...options }) };
}

const post = (tab: Tab, content: string) =>
  tab.page.evaluate(
    (event) => page.client.publish(event, { outbox: true }),
    signedEvent({ content }),
  );
const waiting = (tab: Tab) =>
  tab.page.evaluate(async () =>
    (await page.client.outbox.list()).map(({ event }) => event.content),
  );

for (const [mode, options] of Object.entries({ "by themselves": {}, sharing: { tabs: "share" } })) {
  test(`two tabs ${mode} publish through the outbox, and each event is sent once`, async (t) => {
    const { open, sent } = await startSite(t, options);
    const tabs = [await open(), await open()];
    for (const [at, tab] of [...tabs, ...tabs].entries()) await post(tab, `note ${at}`);
    await until(async () => (await waiting(tabs[0])).length === 0);
    assert.deepEqual(sent(), ["note 0", "note 1", "note 2", "note 3"]);
  });

  test(`tabs ${mode} see and cancel each other's waiting writes, which outlast their tab`, async (t) => {
    const { open, proxy, sent } = await startSite(t, options);
    proxy.refuse();
    const [first, second] = [await open(), await open()];
    await second.page.evaluate(() => {
      page.client.outbox.watch(
        (writes) => (document.title = writes.map(({ event }) => event.content).join()),
      );
    });
    await post(first, "a");
    await post(second, "b");
    const { event } = await post(first, "withdrawn");
    await until(async () => (await second.page.title()) === "a,b,withdrawn");
    assert.equal(await second.page.evaluate((id) => page.client.outbox.cancel(id), event.id), true);
    assert.deepEqual(await waiting(first), ["a", "b"]);

    await first.page.close();
    assert.deepEqual(await waiting(second), ["a", "b"]);
    proxy.refuse(false);
    await until(async () => (await second.page.title()) === "");
    const third = await open();
    assert.deepEqual([await waiting(third), sent()], [[], ["a", "b"]]);
  });
}

for (const how of ["browser", "unawares"] as const) {
  test(`the waiting write of a frozen tab (${how}) is sent by another, and not again when it thaws`, async (t) => {
    const { open, proxy, sent } = await startSite(t);
    proxy.refuse();
    const [sleeper, visible] = [await open(), await open()];
    await post(sleeper, "left");
    await post(visible, "own");
    const thaw = await sleeper.freeze(how);
    await post(visible, "more");
    proxy.refuse(false);
    await until(() => sent().length === 3);
    await until(async () => (await waiting(visible)).length === 0);
    await thaw();
    await sleeper.page.evaluate(() => page.client.connected());
    await post(sleeper, "later");
    await until(() => sent().includes("later"));
    assert.deepEqual(sent(), ["later", "left", "more", "own"]);
  });
}

async function startPlant(t: TestContext, options: object = {}) {
  const plant = await PlantServer.start();
  const proxy = await FaultProxy.start(plant.url);
  t.after(() => Promise.all([proxy.close(), plant.close()]));
  const written = () => plant.commands.filter(({ op }) => op === "write").map(({ value }) => value);
  const open = tabsOf(t, "custom", { url: proxy.url, protocol: PLANT, ...options });
  return { plant, proxy, written, open };
}

const write = (tab: Tab, value: number) =>
  tab.page.evaluate(
    (value) => (page.client as never as CustomClient).write("count", value, { outbox: true }),
    value,
  );

for (const leaves of [false, true]) {
  test(`two tabs' custom writes go out in order${leaves ? " when one has closed" : ""}`, async (t) => {
    const { open, proxy, written } = await startPlant(t);
    proxy.refuse();
    const tabs = [await open(), await open()];
    for (const value of [0, 1, 2, 3, 4, 5]) await write(tabs[value % 2], value);
    if (leaves) await tabs[1].page.close();
    proxy.refuse(false);
    await until(() => written().length === 6);
    assert.deepEqual(written(), [0, 1, 2, 3, 4, 5]);
  });
}

test("a write neither waits for one to another server nor takes that on", async (t) => {
  const [down, up] = [await startPlant(t), await startPlant(t)];
  down.proxy.refuse();
  await write(await down.open(), 1);
  const other = await down.open({ url: up.proxy.url });
  await other.page.evaluate(() => page.client.connected());
  assert.equal((await write(other, 2)).queued, false);
  // Longer than a takeover takes.
  await sleep(8000);
  down.proxy.refuse(false);
  await until(() => down.written().length > 0);
  assert.deepEqual([down.written(), up.written()], [[1], [2]]);
});

for (const [mode, options] of Object.entries({ "by themselves": {}, sharing: { tabs: "share" } })) {
  test(`of tabs ${mode}, one that is paused strands no write`, async (t) => {
    const { open, written } = await startPlant(t, options);
    const tabs = [await open(), await open()];
    for (const [at, tab] of tabs.entries()) {
      await tab.page.evaluate(() => page.client.pause());
      await write(tab, at);
    }
    await tabs[1].page.evaluate(() => page.client.resume());
    await write(tabs[1], 2);
    await until(() => written().length === 3);
    await tabs[0].page.evaluate(() => page.client.resume());
    await write(tabs[0], 3);
    await until(() => written().length === 4);
    assert.deepEqual(written(), [0, 1, 2, 3]);
  });
}

test("a write that its hub had stored is told as queued when that goes", async (t) => {
  const { open, plant, written } = await startPlant(t, { tabs: "share" });
  const [hub, member] = [await open(), await open()];
  await member.page.evaluate(() => page.client.connected());
  plant.options.withholdWriteReplies = true;
  const unanswered = write(hub, 0).catch(() => {});
  await until(() => written().length === 1);
  const behind = write(member, 1);
  await until(() =>
    member.page.evaluate(async () => (await page.client.outbox.list()).length === 2),
  );
  await hub.page.close();
  assert.equal((await behind).queued, true);
  await until(() => written().length === 2);
  await unanswered;
});

test("a paused tab lets another save a shared name's position", async (t) => {
  const { relay, open } = await startSite(t, { tabs: "share" });
  const listening = async () => {
    const tab = await open();
    await tab.listen({ kinds: [1] }, { name: "notes" });
    await tab.caughtUp();
    return tab;
  };
  const [paused, active] = [await listening(), await listening()];
  await paused.page.evaluate(() => page.client.pause());
  relay.publish(signedEvent({ content: "handled" }));
  await active.expect(["handled"], content, { mayFlag: true });
  // Longer than a takeover takes.
  await sleep(8000);
  await paused.page.close();
  await active.page.evaluate(() => page.client.close());
  assert.deepEqual(await (await listening()).got("event"), []);
});

for (const how of ["browser", "unawares"] as const) {
  test(`the visible tab takes a name from a holder that is frozen (${how}), which then waits its turn`, async (t) => {
    const { relay, open } = await startSite(t);
    const publish = (content: string) => relay.publish(signedEvent({ content }));
    const holder = await open();
    await holder.listen({ kinds: [1] }, { name: "notes" });
    publish("first");
    await holder.expect(["first"], content);
    await holder.page.evaluate(() => page.client.pause().then(() => page.client.resume()));
    const visible = await open();
    await visible.listen({ kinds: [1] }, { name: "notes" });
    const waitsForLock = (tab: Tab) =>
      tab.page.evaluate(() => page.sub.status.get().waitingFor === "lock");
    await until(() => waitsForLock(visible));

    const thaw = await holder.freeze(how);
    publish("second");
    await waitFor(async () => (await visible.got("event")).length > 0, 10_000);
    await thaw();
    await until(() => waitsForLock(holder));
    publish("third");
    await until(async () => (await visible.got("event")).length === 2);
    await visible.page.evaluate(() => page.client.close());
    publish("fourth");
    await until(async () => (await holder.got("event")).length === 2);
    assert.deepEqual((await visible.got("event")).map(content), ["second", "third"]);
    assert.deepEqual((await holder.got("event")).map(content), ["first", "fourth"]);
    assert.deepEqual(await holder.got("failed"), []);
  });
}
