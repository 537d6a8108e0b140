import assert from "node:assert/strict";
import { after, type TestContext } from "node:test";
import type { Browser, Page } from "puppeteer-core";
import { Author } from "../../../../testkit/servers/nostr/events.ts";
import type { Got } from "../pages/tab.ts";
import { newTab, until } from "./chromium.ts";
import { serveScript } from "./site.ts";

export const QUICK = { retry: { initialDelayMs: 50, maxDelayMs: 200, restartSpreadMs: 100 } };

export class Tab {
  readonly page: Page;
  /** What it has asked its signer and its `credentials` for. */
  readonly asked: string[] = [];
  author: Author = new Author(crypto.randomUUID());
  credentials: object = {};

  constructor(page: Page) {
    this.page = page;
  }

  connect(protocol: "nostr" | "jetstream" | "custom", options: object): Promise<void> {
    return this.page.evaluate((...args) => page.connect(...args), protocol, {
      ...QUICK,
      ...options,
    });
  }

  listen(filter: unknown, options?: object): Promise<void> {
    return this.page.evaluate((...args) => page.listen(...args), filter, options);
  }

  got(type?: string): Promise<Got[]> {
    return this.page.evaluate((type) => page.got.filter((it) => !type || it.type === type), type);
  }

  caughtUp(): Promise<void> {
    return until(async () => (await this.got("caughtUp")).length);
  }

  /** Waits for as many events, and checks that they are these, none flagged, and that nothing else went wrong. */
  async expect<T>(
    expected: T[],
    read: (item: Got) => T,
    { inOrder = true, mayFlag = false } = {},
  ): Promise<void> {
    await until(async () => (await this.got("event")).length >= expected.length).catch(() => {});
    const got = await this.got();
    assert.deepEqual(
      got.filter(
        ({ type, redelivered }) =>
          (redelivered && !mayFlag) || !["event", "caughtUp"].includes(type),
      ),
      [],
    );
    const events = got.filter(({ type }) => type === "event").map(read);
    assert.deepEqual(inOrder ? events : events.sort(), inOrder ? expected : [...expected].sort());
  }

  /** As a browser does, with notice, or as a debugger or the system does, without. Returns the thaw. */
  async freeze(how: "browser" | "unawares" = "browser"): Promise<() => Promise<unknown>> {
    const devtools = await this.page.createCDPSession();
    if (how === "browser") {
      await devtools.send("Page.setWebLifecycleState", { state: "frozen" });
      return () => devtools.send("Page.setWebLifecycleState", { state: "active" });
    }
    await devtools.send("Debugger.enable");
    const paused = new Promise((resolve) => devtools.once("Debugger.paused", resolve));
    void devtools.send("Runtime.evaluate", { expression: "debugger" });
    await paused;
    return () => devtools.send("Debugger.resume");
  }
}

let sites = 0;

/** Returns the way for a test to open tabs. Each test has a database of its own. */
export async function serveTabs(browser: Browser) {
  const site = await serveScript(new URL("../pages/tab.ts", import.meta.url));
  after(() => browser.close().then(site.close));
  return function tabsOf(
    t: TestContext,
    protocol: "nostr" | "jetstream" | "custom",
    usual: object,
  ) {
    const database = `site-${++sites}`;
    const errors: unknown[] = [];
    const pages: Page[] = [];
    t.after(async () => {
      for (const page of pages) if (!page.isClosed()) await page.close();
      assert.deepEqual(errors, []);
    });
    return async (options: object = {}, prepare?: (tab: Tab) => unknown): Promise<Tab> => {
      const tab = new Tab(await newTab(browser));
      pages.push(tab.page);
      tab.page.on("pageerror", (error) => errors.push(error));
      await tab.page.exposeFunction("fromTest", (name: string, template: never) => {
        tab.asked.push(name);
        return name === "sign" ? tab.author.sign(template) : tab.credentials;
      });
      await tab.page.goto(site.url);
      prepare?.(tab);
      await tab.connect(protocol, { database, ...usual, ...options });
      return tab;
    };
  };
}
