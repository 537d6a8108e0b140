// Drives each job of examples/client, in order, on its three real relays.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { connect } from "restitch/nostr";
import { clientServer } from "../../../examples/client/server.ts";
import { Town } from "../../../examples/client/town.ts";
import { listen } from "../../../testkit/net/listen.ts";
import { newTab, startChromium, textOf, until } from "./support/chromium.ts";

const [browser, town] = await Promise.all([startChromium(), Town.open()]);
const server = await clientServer(town, 1500);
const page = await newTab(browser);
const errors: unknown[] = [];
page.on("pageerror", (error) => errors.push(error));
await page.setViewport({ width: 1100, height: 800 });
await page.goto(`http://127.0.0.1:${await listen(server)}`);
after(async () => {
  await browser.close();
  server.close().closeAllConnections();
  await town.close();
  assert.deepEqual(errors, []);
});

const ferry = town.pubkeys[3];
const texts = (selector: string) => page.$$eval(selector, (all) => all.map((it) => it.textContent));
const ids = () => page.$$eval(".note", (notes) => notes.map((note) => note.dataset.id));
const click = (selector: string) => page.locator(selector).click();
const relay = (at: number) => `.relay[data-port="${new URL(town.relays[at].url).port}"]`;

async function becomes(read: () => Promise<unknown>, expected: unknown) {
  await until(async () => isDeepStrictEqual(await read(), expected)).catch(() => {});
  assert.deepEqual(await read(), expected);
}

function newest(count: number, except?: string) {
  const notes = town.notes.filter(({ pubkey }) => pubkey !== except);
  notes.sort((a, b) => b.created_at - a.created_at || a.id.localeCompare(b.id));
  return notes.slice(0, count).map(({ id }) => id);
}

async function post(text: string) {
  await page.type("textarea", text);
  await click("#post");
  await until(async () => (await texts(".waiting span")).includes(text));
}

test("the feed has the newest notes of the followed accounts, from their own relays", async () => {
  await becomes(ids, newest(20, ferry));
  assert.equal((await texts(".relay")).length, 2);
});

test("notes have their authors' names and their counts of reactions", async () => {
  await becomes(
    async () => (await texts(".name")).slice(0, 3),
    ["Bakery oven", "Weather mast", "Tide gauge"],
  );
  const likes = newest(20, ferry).map(
    (id) => `${town.notes.findIndex((note) => note.id === id) % 3}`,
  );
  await becomes(() => texts(".likes"), likes);
  await click(".like");
  await becomes(() => textOf(page, ".likes"), `${Number(likes[0]) + 1}`);
});

test("a follow brings a new relay, and its notes", async () => {
  await click(`.account[data-pubkey="${ferry}"] button`);
  await page.waitForSelector(`${relay(2)}[data-state="connected"]`);
  await becomes(ids, newest(20));
});

test("a relay's restart shows, and costs no note and no older page", async () => {
  await click("#older");
  await becomes(ids, newest(40));
  await click(`${relay(1)} button`);
  await page.waitForSelector(`${relay(1)}[data-state="reconnecting"]`);
  await until(() =>
    town.relays[1].publish([]).then(
      () => true,
      () => false,
    ),
  );
  for (let turn = 0; turn < 4; turn++) await town.postNext();
  await becomes(ids, newest(44));
  await page.waitForSelector(`${relay(1)}[data-state="connected"]`);
  await click("#older");
  await becomes(ids, newest(64));
});

test("a reload and a route change show the same rows, also while the relays are down", async () => {
  const before = await ids();
  const restarts = town.relays.map((relay) => relay.restart(4000));
  await page.reload();
  await becomes(ids, before);
  assert.equal(await page.$('.relay[data-state="connected"]'), null);
  await click('a[href="#mine"]');
  await becomes(ids, []);
  await click('a[href="#home"]');
  await becomes(ids, before);
  await Promise.all(restarts);
  await town.postNext();
  await becomes(ids, newest(before.length + 1));
});

test("of the posts made offline, those not withdrawn are sent after a reload", async () => {
  await click("#offline");
  for (const text of ["<b>first</b>", "second", "third"]) await post(text);
  await (await page.$$(".waiting button"))[1].click();
  await becomes(() => texts(".waiting span"), ["<b>first</b>", "third"]);
  await page.reload();
  const own = async () => (await texts(".note p")).filter((text) => !text.endsWith(".")).sort();
  await becomes(own, ["<b>first</b>", "third"]);
  await becomes(() => texts(".waiting"), []);
  const reader = await connect({ relays: town.relays[0].url });
  const { events } = await reader.query({ kinds: [1] }).finally(() => reader.close());
  assert.equal(events.filter(({ pubkey }) => !town.pubkeys.includes(pubkey)).length, 2);
});
