import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { newTab, PATIENCE_MS, startChromium, until } from "./support/chromium.ts";
import { startFeed, stateOf } from "./support/feed.ts";

const HOUR_MS = 3_600_000;
// Longer than any test waits, so that only a signal from the page can bring the client back.
const NO_RETRY_OFFLINE = {
  // Offline, a client waits `maxDelayMs`. Online, its first dial may still fail.
  retry: { initialDelayMs: 50, maxDelayMs: HOUR_MS, stableAfterMs: HOUR_MS },
};
const NO_PROBE = { watchdog: { probeAfterMs: HOUR_MS, probeTimeoutMs: 2000 } };

const browser = await startChromium();
after(() => browser.close());

test("a page gets what was published while its relay restarted", async (t) => {
  const feed = await startFeed(t, browser);
  feed.publish(20);
  await feed.open();
  await feed.expectWhole();
  const restart = feed.relay.restart(1012, 500);
  feed.publish(250);
  await restart;
  await feed.expectWhole();
  assert.equal(feed.relay.connections, 2);
});

test("a page that was offline dials as soon as it is online, and has lost nothing", async (t) => {
  const feed = await startFeed(t, browser);
  const page = await feed.open({ options: NO_RETRY_OFFLINE });
  await feed.quiet(page);
  const setOffline = async (offline: boolean) => {
    await page.setOfflineMode(offline);
    await until(async () => (await page.evaluate(() => navigator.onLine)) !== offline);
  };

  await setOffline(true);
  feed.proxy.cut();
  await until(async () => (await stateOf(page)) === "reconnecting");
  feed.publish(250);
  await sleep(2000);
  const { nextRetryAt } = await page.evaluate(() => client.status.get());
  assert.ok(nextRetryAt! > Date.now() + 2 * PATIENCE_MS, "a timer could bring it back");
  await setOffline(false);
  await feed.expectWhole();
});

test("five signals of a changed network replace a dead socket with one new one", async (t) => {
  const feed = await startFeed(t, browser);
  const page = await feed.open({ options: NO_PROBE });
  await feed.quiet(page);
  feed.proxy.freeze();
  feed.publish(30);
  await page.evaluate(() => {
    const { connection } = navigator as unknown as { connection: EventTarget };
    for (let signal = 0; signal < 5; signal++) connection.dispatchEvent(new Event("change"));
  });
  await feed.expectWhole();
  assert.equal(feed.proxy.counters.upgrades, 2);
});

test("a hidden tab's late timers do not condemn a healthy socket", async (t) => {
  const feed = await startFeed(t, browser);
  // Chromium runs a hidden tab's timers once a second, which is past both deadlines together.
  const page = await feed.open({
    options: { watchdog: { probeAfterMs: 50, probeTimeoutMs: 800 } },
  });
  await feed.quiet(page);
  const cover = await newTab(browser);
  t.after(() => cover.close());
  const timerDelay = () =>
    page.evaluate(async () => {
      const start = performance.now();
      await new Promise((resolve) => setTimeout(resolve, 20));
      return document.hidden ? performance.now() - start : 0;
    });
  await until(async () => (await timerDelay()) > 850);

  const { connections } = feed.relay;
  for (let round = 0; round < 4; round++) {
    feed.publish(5);
    await sleep(1300);
  }
  await feed.expectWhole();
  assert.equal(feed.relay.connections, connections);
});

test("a frozen page whose socket died catches up when it resumes", async (t) => {
  const feed = await startFeed(t, browser);
  const page = await feed.open({ name: "notes", options: NO_PROBE });
  await feed.quiet(page);
  const devtools = await page.createCDPSession();
  await devtools.send("Page.setWebLifecycleState", { state: "frozen" });
  feed.proxy.freeze();
  feed.publish(250);
  await sleep(2000);
  assert.equal(feed.reported("event").length, 0);

  await devtools.send("Page.setWebLifecycleState", { state: "active" });
  await until(() => feed.reported("thawed").length);
  await feed.expectWhole();
});

for (const name of [undefined, "notes"]) {
  const kind = name ? "a named" : "an unnamed";
  test(`going back to a page with ${kind} subscription loses nothing`, async (t) => {
    const feed = await startFeed(t, browser);
    feed.publish(20);
    const page = await feed.open({ name });
    await feed.quiet(page);
    await page.goto(`${feed.site.url}/elsewhere`);
    feed.publish(250);
    await page.evaluate(() => history.back());
    await feed.expectWhole();
    // Some versions do not cache a page that holds a lock, and load it again from its store.
    if (!name) assert.equal(feed.reported("restored").length, 1);
  });
}

for (const hours of [8, -8]) {
  test(`an outage in which the wall clock steps by ${hours} hours loses nothing`, async (t) => {
    const feed = await startFeed(t, browser);
    feed.publish(20);
    const page = await feed.open({ name: "notes" });
    await feed.quiet(page);
    await page.evaluate((stepMs) => {
      const { now } = Date;
      Date.now = () => now() + stepMs;
    }, hours * HOUR_MS);
    // A device whose clock is wrong cannot know how far back to look for backdated events.
    feed.publish(20, { perSecond: Infinity });
    await feed.expectWhole();

    feed.proxy.refuse();
    feed.proxy.cut();
    await until(async () => (await stateOf(page)) === "reconnecting");
    feed.publish(50, { perSecond: Infinity });
    feed.proxy.refuse(false);
    await feed.expectWhole();
  });
}
