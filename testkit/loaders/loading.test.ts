// What a page downloads, and when. And the example client under Vite's hot reload.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import {
  newTab,
  startChromium,
  textOf,
  until,
} from "../../bindings-wasm/test/browser/support/chromium.ts";
import { serveFolder } from "../../bindings-wasm/test/browser/support/site.ts";
import { Town } from "../../examples/client/town.ts";
import { freePort } from "../servers/real/real-server.ts";
import { installApp, VITE } from "./app.ts";

const browser = await startChromium();
after(() => browser.close());

const app = await installApp("script", "loading");
const write = (file: string, text: string) => fs.writeFileSync(join(app.folder, file), text);
const dist = (file = "") => join(app.folder, "dist", file);

async function buildWithVite(entry: string): Promise<void> {
  write("index.html", '<!doctype html><script type="module" src="/main.js"></script>');
  write("main.js", `import { connect } from "restitch/${entry}"; globalThis.connect = connect;`);
  await app.run("node", VITE, "build");
}

for (const entry of ["jetstream", "custom", "nostr"]) {
  test(`with Vite, restitch/${entry} adds at most 20 kB to what a page loads at once`, async (t) => {
    await buildWithVite(entry);
    const files = fs.readFileSync(dist("index.html"), "utf8").match(/assets\/[^"]+\.js/g)!;
    const size = gzipSync(Buffer.concat(files.map((file) => fs.readFileSync(dist(file))))).length;
    t.diagnostic(`${size} bytes`);
    assert.ok(size <= 20_000, `${size} bytes`);
  });
}

test("the wasm is downloaded at the first connect, and a failed download is tried again", async (t) => {
  await buildWithVite("nostr");
  const site = await serveFolder(dist());
  t.after(site.close);
  const page = await newTab(browser);
  await page.goto(site.url);
  const connect = () =>
    page.evaluate("connect().then((client) => client.status.get().state, (error) => error.code)");
  await page.setOfflineMode(true);
  assert.deepEqual([await connect(), await connect()], ["load-failed", "load-failed"]);
  await page.setOfflineMode(false);
  assert.equal(await connect(), "idle");
});

test("the example client keeps its rows through a hot reload", async (t) => {
  const [example, town, port] = await Promise.all([
    installApp("script", "hot"),
    Town.open(),
    freePort(),
  ]);
  const file = (name: string) => join(example.folder, name);
  const edit = (name: string, from: string, to: string) =>
    fs.writeFileSync(file(name), fs.readFileSync(file(name), "utf8").replace(from, to));
  fs.cpSync(join(import.meta.dirname, "../../examples/client/page"), example.folder, {
    recursive: true,
  });
  edit("index.html", "main.js", "main.tsx");
  fs.mkdirSync(file("public"));
  fs.writeFileSync(
    file("public/start.json"),
    JSON.stringify({ home: town.relays[0].url, accounts: town.pubkeys }),
  );
  fs.writeFileSync(
    file("vite.config.js"),
    'import react from "@vitejs/plugin-react-swc"; export default { plugins: [react()] };',
  );
  const vite = spawn("node", [VITE, "--host", "127.0.0.1", "--port", `${port}`], {
    cwd: example.folder,
    stdio: "ignore",
  });
  t.after(() => (vite.kill("SIGKILL"), town.close()));
  const url = `http://127.0.0.1:${port}`;
  await until(() => fetch(url).catch(() => false));

  const page = await newTab(browser);
  await page.goto(url);
  const rows = () =>
    page.$$eval(".note", (notes) => notes.map((note) => note.getAttribute("data-id")));
  await page.locator("#older").click();
  await until(async () => (await rows()).length === 40);
  const before = await rows();
  await page.evaluate("globalThis.isSamePage = true");
  edit("feed.tsx", "Show older notes", "More");
  await until(async () => (await textOf(page, "#older")) === "More");
  assert.deepEqual([await rows(), await page.evaluate("globalThis.isSamePage")], [before, true]);
  await town.postNext();
  await until(async () => (await rows()).length === 41);
});
