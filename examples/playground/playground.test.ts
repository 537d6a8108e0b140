import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test, type TestContext } from "node:test";
import { WebSocket } from "ws";
import {
  newTab,
  startChromium,
  textOf,
  until,
} from "../../bindings-wasm/test/browser/support/chromium.ts";

const server = spawn(join(import.meta.dirname, "../../x"), ["playground"], {
  stdio: ["ignore", "pipe", "inherit"],
});
after(() => server.kill());
const greeting = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
const url = /http:\S+/.exec(greeting.value)?.[0] ?? assert.fail("the playground did not start");
const browser = await startChromium();
after(() => browser.close());

async function visit(t: TestContext) {
  const page = await newTab(browser);
  const errors: unknown[] = [];
  page.on("pageerror", (error) => errors.push(error));
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  const count = async (id: string) => Number((await textOf(page, `#${id}`)).replace(",", ""));
  const press = (text: string) =>
    page
      .locator(
        `::-p-xpath(//*[self::button or self::label][contains(normalize-space(), "${text}")])`,
      )
      .click();
  const post = async (text: string) => {
    await page.locator("#note").fill(text);
    await press("Post");
  };
  await until(() => count("restitch-delivered"));
  return {
    page,
    count,
    press,
    post,

    /** Presses a fault's button, sees the link go down, and waits for the fault to end. */
    async suffer(name: string): Promise<void> {
      await page.evaluate(() => {
        const badge = document.querySelector("#restitch-phase")!;
        delete document.body.dataset.wasDown;
        new MutationObserver(() => {
          if (badge.textContent !== "live") document.body.dataset.wasDown = "";
        }).observe(badge, { childList: true });
      });
      await press(name);
      await page.waitForSelector("body[data-was-down] #faults:enabled");
    },

    /** Stops the notes, and returns the counts once both subscribers have nothing left to do. */
    async settle() {
      await press("Steady notes");
      // A catch-up still under way can push the note off the feed before anyone looks.
      await page.evaluate(() => {
        new MutationObserver((changes) => {
          const rows = changes.flatMap(({ addedNodes }) => [...addedNodes]);
          const last = rows.find((row) => row.lastChild!.textContent === "the last note");
          if (last) document.body.dataset.lastSerial = last.firstChild!.textContent!;
        }).observe(document.querySelector("#feed")!, { childList: true });
      });
      await post("the last note");
      await page.waitForSelector("body[data-last-serial]");
      const total = Number(await page.evaluate(() => document.body.dataset.lastSerial));
      await until(async () => (await count("relay-stored")) === total);
      await until(async () => (await count("restitch-due")) + (await count("plain-due")) === 0);
      const missing = async (who: string) => ({
        lost: await count(`${who}-lost`),
        reported: await count(`${who}-reported`),
        repeated: await count(`${who}-repeated`),
      });
      return { restitch: await missing("restitch"), plain: await missing("plain") };
    },
  };
}

const NOTHING = { lost: 0, reported: 0, repeated: 0 };

test("a restart, a cut and a freeze cost neither subscriber a note", async (t) => {
  const { page, suffer, settle } = await visit(t);
  for (const name of ["Restart the relay", "Cut the link", "Freeze the link"]) {
    await suffer(name);
    await page.waitForSelector("#restitch-phase[data-phase=live]");
  }
  assert.deepEqual(await settle(), { restitch: NOTHING, plain: NOTHING });
  assert.ok(await page.$("#feed .replayed"));
});

test("a backlog and late notes are lost by the plain socket only", async (t) => {
  const { suffer, settle, count } = await visit(t);
  await suffer("Miss late notes");
  await until(async () => (await count("plain-lost")) === 40);
  await suffer("Miss a backlog");
  const { restitch, plain } = await settle();
  assert.deepEqual(restitch, NOTHING);
  assert.ok(plain.lost >= 40 + 1200 - 500, `the plain socket lost ${plain.lost}`);
  assert.equal(await count("restitch-delivered"), await count("relay-stored"));
});

test("a crowded second is a gap to restitch, and a silent loss to the plain socket", async (t) => {
  const { page, suffer, settle } = await visit(t);
  await suffer("Crowd one second");
  const { restitch, plain } = await settle();
  assert.equal(restitch.lost, 0);
  assert.ok(restitch.reported > 0 && plain.lost >= 100);
  assert.match(await textOf(page, "#last-gap"), /\(crowded\)/);
});

test("a slow handler falls behind, and then gets everything", async (t) => {
  const { press, count, settle } = await visit(t);
  await press("Slow handler");
  await until(async () => (await count("restitch-waiting")) >= 5);
  await press("Slow handler");
  assert.deepEqual((await settle()).restitch, NOTHING);
});

test("a note's markup stays text", async (t) => {
  const { page, post } = await visit(t);
  const markup = `<b>bold</b> <img src="/none"> &amp; </li><script>document.title = ""</script>`;
  await post(markup);
  assert.equal(await textOf(page, "#feed .content::-p-text(bold)"), markup);
  assert.equal(await page.$("#feed :is(b, img, script)"), null);
});

test("another site's page cannot work the buttons", async () => {
  const socket = new WebSocket(url.replace("http", "ws"), { origin: "http://127.0.0.1:1" });
  socket.on("open", () => socket.emit("error", new Error("it was let in")));
  assert.match((await once(socket, "error"))[0].message, /401/);
});

test("the page says so when its server has gone", async (t) => {
  const { page } = await visit(t);
  server.kill();
  await page.waitForSelector("::-p-text(server has gone)");
  assert.ok(await page.$("#faults:disabled"));
});
