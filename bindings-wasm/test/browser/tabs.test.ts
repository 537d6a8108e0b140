import assert from "node:assert/strict";
import { after, test } from "node:test";
import type { Page } from "puppeteer-core";
import { startChromium, until } from "./support/chromium.ts";
import { committed, startFeed } from "./support/feed.ts";

const browser = await startChromium();
after(() => browser.close());

const isQueued = (page: Page) => page.evaluate(() => client.status.get().catchUp.waiting === 1);

test("a reload resumes where the page left off", async (t) => {
  const feed = await startFeed(t, browser);
  feed.publish(50);
  const page = await feed.open({ name: "notes" });
  await feed.quiet(page);
  await committed(page);
  const address = page.url();
  await page.goto(`${feed.site.url}/elsewhere`);
  feed.publish(30);
  await page.goto(address);
  await feed.expectWhole();
  assert.equal(feed.reported("event").length, 80);
});

test("reloads in mid catch-up lose nothing, and do not start it over", async (t) => {
  const feed = await startFeed(t, browser);
  const page = await feed.open({ name: "notes", options: { commitIntervalMs: 20 } });
  await feed.quiet(page);
  await page.evaluate(() => client.pause());
  feed.publish(1000);
  await page.reload();
  for (const handled of [250, 500]) {
    await until(() => feed.reported("event").length >= handled);
    await page.reload();
  }
  await feed.expectWhole();
  const events = feed.reported("event");
  assert.equal(new Set(events.map(({ run }) => run)).size, 3);
  assert.ok(events.length < 1500, `${events.length} deliveries of 1000 events`);
});

test("one tab holds a name, and the next takes over when it closes in mid stream", async (t) => {
  const feed = await startFeed(t, browser);
  const first = await feed.open({ tab: "first", name: "notes" });
  await until(() => feed.reported("caughtUp").length);
  const second = await feed.open({ tab: "second", name: "notes" });
  const third = await feed.open({ tab: "third", name: "notes" });
  await until(async () => (await isQueued(second)) && (await isQueued(third)));
  feed.publish(50);
  await feed.expectWhole();
  await feed.quiet(first);
  await committed(first);

  feed.publish(500);
  await until(() => feed.reported("event").length >= 100);
  assert.ok(feed.reported("event").every(({ tab }) => tab === "first"));
  await first.close();
  feed.publish(20);
  await feed.expectWhole();

  const early = new Set(feed.reported("event").map(({ id }, at) => at < 50 && id));
  const later = feed.reported("event").filter(({ tab }) => tab !== "first");
  assert.deepEqual(new Set(later.map(({ tab }) => tab)), new Set(["second"]));
  assert.ok(!later.some(({ id }) => early.has(id)), "the second tab ignored the first's cursor");
});

for (const when of ["before", "after"]) {
  test(`a page in the back-forward cache yields its name to a tab opened ${when} it left`, async (t) => {
    const feed = await startFeed(t, browser);
    const first = await feed.open({ tab: "first", name: "notes" });
    await feed.quiet(first);
    const openSecond = () => feed.open({ tab: "second", name: "notes" });
    if (when === "before") {
      const second = await openSecond();
      await until(() => isQueued(second));
    }
    await first.goto(`${feed.site.url}/elsewhere`);
    if (when === "after") await openSecond();
    feed.publish(10);
    await feed.expectWhole();
    assert.ok(feed.reported("event").every(({ tab }) => tab === "second"));
  });
}

test("a tab that gives up waiting leaves the name to the one behind it", async (t) => {
  const feed = await startFeed(t, browser);
  const tabs = [];
  for (const tab of ["first", "second", "third"]) {
    tabs.push(await feed.open({ tab, name: "notes" }));
    await until(() => feed.reported("caughtUp").length);
  }
  await tabs[1]!.evaluate(() => client.close());
  await tabs[0]!.evaluate(() => client.close());
  feed.publish(10);
  await feed.expectWhole();
  assert.ok(feed.reported("event").every(({ tab }) => tab === "third"));
});

test("tabs with different names share a database and each get everything", async (t) => {
  const feed = await startFeed(t, browser);
  for (const name of ["notes", "notes/2"]) await feed.open({ tab: name, name });
  feed.publish(10);
  const count = (name: string) => feed.reported("event").filter(({ tab }) => tab === name).length;
  await until(() => count("notes") === 10 && count("notes/2") === 10);
  assert.deepEqual(feed.reported("failed"), []);
});
