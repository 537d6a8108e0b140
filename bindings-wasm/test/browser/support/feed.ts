import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import type { Browser, Page } from "puppeteer-core";
import type { NostrOptions } from "restitch/nostr";
import { FaultProxy } from "../../../../testkit/net/fault-proxy.ts";
import { nowSeconds, signedEvents } from "../../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../../testkit/servers/nostr/relay.ts";
import type { Report, Settings } from "../pages/feed.ts";
import { newTab, until } from "./chromium.ts";
import { serveScript } from "./site.ts";

export interface TabSettings {
  tab?: string;
  name?: string;
  options?: Partial<NostrOptions>;
}

/** A relay behind a proxy, and a site whose tabs subscribe to it. */
export async function startFeed(t: TestContext, browser: Browser) {
  const relay = await ScriptedRelay.start({ cap: 100 });
  const proxy = await FaultProxy.start(relay.url);
  const reports: Report[] = [];
  const published = new Set<string>();
  const script = new URL("../pages/feed.ts", import.meta.url);
  const site = await serveScript<Report>(script, (report) => reports.push(report));
  const tabs: Page[] = [];
  t.after(async () => {
    for (const tab of tabs) if (!tab.isClosed()) await tab.close();
    site.close();
    await Promise.all([proxy.close(), relay.close()]);
  });
  const reported = (type: string) => reports.filter((report) => report.type === type);

  return {
    relay,
    proxy,
    site,
    reported,

    async open({ tab = "only", name, options }: TabSettings = {}): Promise<Page> {
      const page = await newTab(browser);
      tabs.push(page);
      const retry = { initialDelayMs: 50, maxDelayMs: 200, restartSpreadMs: 100 };
      const settings: Settings = { tab, name, options: { relays: proxy.url, retry, ...options } };
      await page.goto(`${site.url}/?${encodeURIComponent(JSON.stringify(settings))}`);
      await until(() => page.evaluate(() => "client" in globalThis));
      return page;
    },

    /** By default spread over the last seconds, so that no second holds more than a page. */
    publish(count: number, { perSecond = 8 } = {}): void {
      const date = (at: number) => ({ created_at: nowSeconds() - Math.floor(at / perSecond) });
      const events = signedEvents(count, date);
      for (const event of events) published.add(event.id);
      relay.publish(events);
    },

    /** Waits until the page has caught up and its handler is at rest, with no report in flight. */
    async quiet(page: Page): Promise<void> {
      await until(() => reported("caughtUp").length);
      await until(() => page.evaluate(() => client.stats().buffered === 0));
    },

    /** Waits for every event, and allows a repeat only in a later run, and flagged. */
    async expectWhole(): Promise<void> {
      const lost = () => published.size - new Set(reported("event").map(({ id }) => id)).size;
      await until(() => lost() === 0 || reported("failed").length > 0).catch(() => {});
      assert.deepEqual([...reported("failed"), ...reported("gap")], []);
      assert.equal(lost(), 0, "events were lost");
      const runsThatSaw = new Map<string | undefined, string[]>();
      for (const { id, run, redelivered } of reported("event")) {
        const runs = runsThatSaw.get(id) ?? [];
        assert.ok(!runs.includes(run), "an event came twice in one run");
        assert.ok(runs.length === 0 || redelivered, "a repeat was not flagged");
        runsThatSaw.set(id, [...runs, run]);
      }
    },
  };
}

export const stateOf = (page: Page) => page.evaluate(() => client.status.get().state);

/** Resolves once all that was handled so far is on disk. */
export function committed(page: Page): Promise<void> {
  return page.evaluate(() => client.pause().then(() => client.resume()));
}
