// One outbox for all of a site's tabs, and names that a frozen tab cannot keep.

import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { FaultProxy } from "../../../testkit/net/fault-proxy.ts";
import { waitFor } from "../../../testkit/net/wait-for.ts";
import { type NostrEvent, signedEvent } from "../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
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

test("a frozen tab's waiting write is sent by another, and not again when it thaws", async (t) => {
  const { open, proxy, sent } = await startSite(t);
  proxy.refuse();
  const sleeper = await open();
  await post(sleeper, "left");
  await open();
  const thaw = await sleeper.freeze("unawares");
  proxy.refuse(false);
  await until(() => sent().length > 0);
  await thaw();
  await sleeper.page.evaluate(() => page.client.connected());
  assert.equal((await post(sleeper, "later")).accepted, true);
  assert.deepEqual(sent(), ["later", "left"]);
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
