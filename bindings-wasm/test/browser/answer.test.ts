// Drives examples/answer, with the words released by the test.

import assert from "node:assert/strict";
import { after, test, type TestContext } from "node:test";
import { WORDS } from "../../../examples/answer/answer.ts";
import { answerServer } from "../../../examples/answer/server.ts";
import { listen } from "../../../testkit/net/listen.ts";
import { newTab, startChromium, textOf, until } from "./support/chromium.ts";

const browser = await startChromium();
after(() => browser.close());

async function ask(t: TestContext) {
  let [written, allowed] = [0, 0];
  const server = await answerServer(async () => {
    await until(() => written < allowed);
    written++;
  });
  const lastIds: unknown[] = [];
  server.on("request", ({ url, headers }) => {
    if (url!.startsWith("/answers/")) lastIds.push(headers["last-event-id"]);
  });
  const port = await listen(server);
  const page = await newTab(browser);
  const errors: unknown[] = [];
  page.on("pageerror", (error) => errors.push(error));
  t.after(async () => {
    allowed = Infinity;
    await page.close();
    server.close().closeAllConnections();
    assert.deepEqual(errors, []);
  });
  await page.goto(`http://127.0.0.1:${port}`);
  await page.locator("#ask").click();

  const writeUpTo = async (count: number): Promise<void> => {
    allowed = count;
    await until(() => written === count);
  };
  const shows = async (count: number): Promise<void> => {
    const wanted = WORDS.slice(0, count).join("");
    await until(async () => (await textOf(page, "#answer")).length >= wanted.length);
    assert.equal(await textOf(page, "#answer"), wanted);
  };
  const outcome = () => textOf(page, "#outcome:not(:empty)");
  return { server, port, page, lastIds, writeUpTo, shows, outcome };
}

test("an answer survives a cut and a reload, with each word once", async (t) => {
  const { page, port, lastIds, writeUpTo, shows, outcome } = await ask(t);
  await writeUpTo(20);
  await shows(20);

  await page.locator("#cut").click();
  await until(() => lastIds.length === 2);
  await writeUpTo(40);
  await shows(40);

  await page.reload();
  await until(() => lastIds.length === 3);
  await writeUpTo(60);
  await shows(60);

  // These words are written while there is no page at all.
  await page.goto(`http://127.0.0.1:${port}/main.js`);
  await writeUpTo(WORDS.length);
  await page.goto(`http://127.0.0.1:${port}`);
  assert.equal(await outcome(), "Complete.");
  await shows(WORDS.length);
  assert.deepEqual(lastIds, [undefined, "20", "40", "60"]);
});

test("the page says so when the server comes back without the answer", async (t) => {
  const { server, port, writeUpTo, shows, outcome } = await ask(t);
  await writeUpTo(5);
  await shows(5);
  server.close().closeAllConnections();
  const forgetful = await answerServer();
  t.after(() => forgetful.close().closeAllConnections());
  await listen(forgetful, port);
  assert.match(await outcome(), /lost a part/);
  await shows(5);
});
