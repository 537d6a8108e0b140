import assert from "node:assert/strict";
import { after, test, type TestContext } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { nowSeconds, signedEvent, signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import type { Props, View } from "./pages/react.ts";
import { newTab, startChromium, textOf, until } from "./support/chromium.ts";
import { serveScript } from "./support/site.ts";

const NOTES = { filter: { kinds: [1] } };

const browser = await startChromium();
const site = await serveScript(new URL("pages/react.ts", import.meta.url));
after(() => browser.close().then(site.close));

async function startApp(t: TestContext, { connected = true } = {}) {
  const relay = await ScriptedRelay.start();
  const page = await newTab(browser);
  const complaints: unknown[] = [];
  page.on(
    "console",
    (line) =>
      /react|hook/i.test(line.text()) && line.type() === "error" && complaints.push(line.text()),
  );
  page.on("pageerror", (error) => complaints.push(error));
  t.after(async () => {
    await page.close();
    await relay.close();
    assert.deepEqual(complaints, []);
  });
  await page.goto(site.url);
  const connect = () => page.evaluate((url) => connectTo(url, url), relay.url);
  if (connected) await connect();
  const view = async (): Promise<View> => JSON.parse(await textOf(page, "output"));
  return {
    relay,
    page,
    connect,
    view,
    publish: (content: string, kind = 1) => relay.publish(signedEvent({ content, kind })),
    render: (props: Props | null) => page.evaluate((given) => render(given), props),
    handled: () => page.evaluate(() => handled),
    async shows(expected: Partial<View>): Promise<void> {
      let seen = await view();
      const matches = async () =>
        isDeepStrictEqual((seen = await view()), { ...seen, ...expected });
      await until(matches).catch(() => {});
      assert.deepEqual(seen, { ...seen, ...expected });
    },
  };
}

test("StrictMode and renders with an equal filter make one subscription, which unmounting ends", async (t) => {
  const app = await startApp(t);
  app.publish("stored");
  await app.render(NOTES);
  await app.shows({ state: "connected", notes: ["stored"], caughtUp: true });
  const before = app.relay.subscriptions;
  await app.render(NOTES);
  app.publish("live");
  await app.shows({ notes: ["stored", "live"] });
  assert.equal(before.length, 1);
  assert.deepEqual(app.relay.subscriptions, before);
  assert.deepEqual(await app.handled(), ["stored", "live"]);
  await app.render(null);
  await until(() => app.relay.subscriptions.length === 0);
});

test("the hooks wait for a client and a filter", async (t) => {
  const app = await startApp(t, { connected: false });
  app.publish("stored");
  await app.render(NOTES);
  assert.deepEqual(await app.view(), { notes: [], caughtUp: false });
  await app.connect();
  await app.render({ filter: null });
  assert.deepEqual((await app.view()).notes, []);
  await app.render(NOTES);
  await app.shows({ notes: ["stored"] });
});

test("the status follows an outage, and the list is whole after it", async (t) => {
  const app = await startApp(t);
  await app.render(NOTES);
  await app.shows({ caughtUp: true });
  const restart = app.relay.restart(1012, 2000);
  await app.shows({ state: "reconnecting" });
  app.publish("missed");
  await restart;
  await app.shows({ state: "connected", notes: ["missed"] });
});

test("a changed filter never shows the old one's events", async (t) => {
  const app = await startApp(t);
  app.publish("note");
  app.publish("reaction", 7);
  await app.render(NOTES);
  await app.shows({ notes: ["note"] });
  await app.render({ filter: { kinds: [7] } });
  assert.ok(!(await app.view()).notes.includes("note"));
  await app.shows({ notes: ["reaction"] });
});

test("a remounted component takes its name over, and handles nothing twice", async (t) => {
  const app = await startApp(t);
  app.publish("first");
  await app.render({ ...NOTES, name: "notes", key: "a" });
  await app.shows({ notes: ["first"], caughtUp: true });
  await app.render({ ...NOTES, name: "notes", key: "b" });
  app.publish("second");
  await app.shows({ notes: ["first", "second"] });
  assert.deepEqual(await app.handled(), ["first", "second"]);
});

const FEED = { filter: { kinds: [1], limit: 3 }, name: "feed", order: "newestFirst" } as const;

/** Notes "0", "1" and so on, a day apart, the last of them yesterday. */
const days = (count: number) =>
  signedEvents(count, (at) => ({
    content: `${at}`,
    created_at: nowSeconds() - (count - at) * 86_400,
  }));

test("a named list comes back after an unmount and a reload, also offline, and downloads only what is new", async (t) => {
  const app = await startApp(t);
  const stored = days(10);
  app.relay.publish(stored);
  await app.render(FEED);
  await app.shows({ notes: ["9", "8", "7"], hasOlder: true, phase: "live" });
  await app.page.evaluate(() => loadOlder());
  const notes = ["9", "8", "7", "6", "5", "4"];
  await app.shows({ notes });
  await app.render(null);
  await until(() => app.relay.subscriptions.length === 0);
  await app.render(FEED);
  await app.shows({ notes, caughtUp: true });
  assert.deepEqual((await app.handled()).sort(), ["7", "8", "9"]);

  await app.page.evaluate(() => nostr.pause());
  app.relay.gateway = () => ({ status: 503, body: "down" });
  await app.page.reload();
  await app.connect();
  await app.render(FEED);
  await app.shows({ notes, caughtUp: false, phase: "connecting" });
  app.relay.resetLog();
  const added = signedEvent({ content: "new" });
  app.relay.publish(added);
  app.relay.gateway = undefined;
  await app.shows({ notes: ["new", ...notes], caughtUp: true });
  assert.deepEqual(await app.handled(), ["new"]);
  const pages = app.relay.log.requests.filter(({ filters }) => filters[0].limit !== 1);
  // A resume starts at the newest note that it has.
  assert.equal(
    Math.min(...pages.map(({ filters }) => filters[0].since ?? 0)),
    stored[9].created_at,
  );

  for (let page = 0; page < 2; page++) await app.page.evaluate(() => loadOlder());
  await app.shows({ notes: ["new", ...notes, "3", "2", "1", "0"] });
  assert.equal((await app.view()).hasOlder, undefined);
});

const downFrom = (newest: number, count: number) =>
  Array.from({ length: count }, (_, at) => `${newest - at}`);

test("pages go on without a relay that is down, and its events are put in when it is up", async (t) => {
  const app = await startApp(t, { connected: false });
  const late = await ScriptedRelay.start();
  t.after(() => late.close());
  late.gateway = () => ({ status: 503, body: "down" });
  const notes = days(16);
  app.relay.publish(notes.slice(0, 10));
  late.publish(notes.slice(10));
  await app.page.evaluate((urls) => connectTo(urls, urls[0]), [app.relay.url, late.url]);
  await app.render(FEED);
  await app.shows({ notes: downFrom(9, 3), caughtUp: true });
  await app.page.evaluate(() => loadOlder());
  await app.shows({ notes: downFrom(9, 6) });
  assert.ok((await app.view()).olderError);

  late.gateway = undefined;
  await until(async () => (await app.view()).notes.includes("10"));
  for (let page = 0; page < 4; page++) await app.page.evaluate(() => loadOlder());
  await app.shows({ notes: downFrom(15, 16) });
  const { hasOlder, olderError } = await app.view();
  assert.deepEqual([hasOlder, olderError], [undefined, undefined]);
});

test("a wider filter keeps a feed as long as it was", async (t) => {
  const app = await startApp(t);
  app.relay.publish(days(12));
  app.relay.publish(
    signedEvent({ content: "repost", kind: 6, created_at: nowSeconds() - 8.5 * 86_400 }),
  );
  await app.render(FEED);
  await app.shows({ hasOlder: true });
  for (let page = 0; page < 2; page++) await app.page.evaluate(() => loadOlder());
  await app.shows({ notes: downFrom(11, 9) });
  await app.page.evaluate(() => (lengths.length = 0));
  await app.render({ ...FEED, filter: { kinds: [1, 6], limit: 3 } });
  await app.shows({ notes: [...downFrom(11, 8), "repost"], hasOlder: true });
  assert.equal(Math.min(...(await app.page.evaluate(() => lengths))), 9);
});

test("a name that has a position and no list gets its newest page", async (t) => {
  const app = await startApp(t);
  app.relay.publish(days(5));
  await app.page.evaluate(async ({ filter, name }) => {
    const sub = nostr.subscribe(filter, { name });
    await sub.run((item) => item.type === "caughtUp" && void sub.close());
  }, FEED);
  await app.render(FEED);
  await app.shows({ notes: ["4", "3", "2"], hasOlder: true });
});

test("a changed filter keeps the rows that still match, and brings back those of an earlier one", async (t) => {
  const app = await startApp(t);
  app.publish("note");
  app.publish("reaction", 7);
  await app.render(NOTES);
  await app.shows({ notes: ["note"], caughtUp: true });
  await app.page.evaluate(() => (lengths.length = 0));
  await app.render({ filter: { kinds: [1, 7] } });
  await app.shows({ notes: ["note", "reaction"], caughtUp: true });
  await app.render({ filter: { kinds: [7] } });
  await app.shows({ notes: ["reaction"], caughtUp: true });
  await app.render(NOTES);
  await app.shows({ notes: ["note"], caughtUp: true });
  assert.ok(!(await app.page.evaluate(() => lengths)).includes(0));
  assert.deepEqual(await app.handled(), ["note", "reaction"]);
});

test("two components use one name, unless they ask for different things", async (t) => {
  const app = await startApp(t);
  app.publish("first");
  const twinShows = (text: string) => until(async () => (await textOf(app.page, "samp")) === text);
  await app.render({ ...NOTES, name: "notes", twin: NOTES.filter });
  await app.shows({ caughtUp: true });
  app.publish("second");
  await twinShows("first,second");
  await app.render({ ...NOTES, name: "notes", twin: { kinds: [7] } });
  await twinShows("invalid-argument");
  await app.shows({ notes: ["first", "second"] });
  assert.equal(app.relay.subscriptions.length, 1);
});

test("useOutbox shows a write until it is sent", async (t) => {
  const app = await startApp(t);
  await app.render(NOTES);
  await app.page.evaluate(
    (event) => nostr.pause().then(() => nostr.publish(event, { outbox: true })),
    signedEvent({ content: "later" }),
  );
  await app.shows({ waiting: ["later"] });
  await app.page.evaluate(() => nostr.resume());
  await until(async () => !(await app.view()).waiting);
  await app.shows({ notes: ["later"] });
});

test("the list keeps the latest maxItems events", async (t) => {
  const app = await startApp(t);
  await app.render({ ...NOTES, maxItems: 2 });
  await app.shows({ caughtUp: true });
  for (const content of ["a", "b", "c"]) app.publish(content);
  await app.shows({ notes: ["b", "c"] });
});

test("after an outage longer than the list, it holds the newest events", async (t) => {
  const app = await startApp(t);
  await app.render(NOTES);
  await app.shows({ caughtUp: true });
  const first = nowSeconds() + 1;
  // Three to a second, so that their dates tell the newest 1,000 from the rest.
  const missed = signedEvents(1500, (at) => ({ created_at: first + Math.floor((at + 1) / 3) }));
  const restart = app.relay.restart(1012, 500);
  await app.shows({ state: "reconnecting" });
  app.relay.publish(missed);
  await restart;
  await until(async () => (await app.handled()).length === missed.length);
  const newest = missed.slice(500).map(({ content }) => content);
  assert.deepEqual((await app.view()).notes.sort(), newest.sort());
});

test("a filter that JSON cannot carry becomes the hook's error, and does not break the render", async (t) => {
  const app = await startApp(t);
  await app.page.evaluate(() => render({ filter: { since: new Date("x") as never } }));
  await app.shows({ error: "invalid-argument" });
});

test("a bad filter becomes the hook's error", async (t) => {
  const app = await startApp(t);
  await app.render({ filter: { kinds: "one" as never } });
  await app.shows({ error: "invalid-argument" });
});
