import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { after, test, type TestContext } from "node:test";
import {
  newTab,
  PATIENCE_MS,
  startChromium,
  textOf,
} from "../../bindings-wasm/test/browser/support/chromium.ts";
import { serveFolder } from "../../bindings-wasm/test/browser/support/site.ts";
import { waitFor } from "../net/wait-for.ts";
import { freePort } from "../servers/real/real-server.ts";
import { type App, installApp, VITE, VITE_7 } from "./app.ts";
import { NOTE, startRelayWithNote } from "./note.ts";

const relay = await startRelayWithNote();
const browser = await startChromium();
after(() => browser.close());

/** The text of the elements with these ids, once the page has written them. */
async function visit(url: string, ...ids: string[]): Promise<string[]> {
  const page = await newTab(browser);
  try {
    const threw = new Promise<never>((_, reject) => page.on("pageerror", reject));
    const read = async () => {
      await page.goto(`${url}?relay=${relay.url}`);
      return Promise.all(ids.map((id) => textOf(page, `#${id}`)));
    };
    return await Promise.race([read(), threw]);
  } finally {
    await page.close();
  }
}

async function serve(t: TestContext, folder: string, headers?: Record<string, string>) {
  const site = await serveFolder(folder, headers);
  t.after(site.close);
  return site.url;
}

/** Starts a tool's own server on a free port, and waits until it answers. */
async function startServer(t: TestContext, app: App, program: string, ...args: string[]) {
  const port = String(await freePort());
  const child = spawn(program, [...args, "--port", port], { cwd: app.folder, stdio: "ignore" });
  t.after(() => child.kill("SIGKILL"));
  const url = `http://127.0.0.1:${port}`;
  await waitFor(() => fetch(url).catch(() => false), PATIENCE_MS);
  return url;
}

async function expectNoteInPageAndWorker(url: string): Promise<void> {
  assert.deepEqual(await visit(url, "page", "worker"), [NOTE, NOTE]);
}

function serveDist(t: TestContext, { folder }: App): Promise<string> {
  cpSync(join(folder, "index.html"), join(folder, "dist/index.html"), { force: false });
  return serve(t, join(folder, "dist"));
}

test("Vite's dev server: a page and a Web Worker receive an event", async (t) => {
  const app = await installApp("bundled", "vite-dev");
  await expectNoteInPageAndWorker(await startServer(t, app, "node", VITE, "--host", "127.0.0.1"));
});

const webpack = (config: object): [string, ...string[]] => [
  "node",
  "--eval",
  `require("webpack")(${JSON.stringify({ mode: "production", ...config })}, (error, stats) => {
    if (error || stats.hasErrors()) throw error ?? stats.toString();
  })`,
];

const BUILDS: Record<string, [string, ...string[]]> = {
  Vite: ["node", VITE, "build"],
  "Vite 7": ["node", VITE_7, "build"],
  esbuild: [
    "esbuild",
    "main.js",
    "worker.js",
    "--bundle",
    "--minify",
    "--format=esm",
    "--outdir=dist",
  ],
  webpack: webpack({ entry: "./main.js" }),
};

for (const [bundler, command] of Object.entries(BUILDS)) {
  test(`${bundler}'s build: a page and a Web Worker receive an event`, async (t) => {
    const app = await installApp("bundled", bundler);
    await app.run(...command);
    await expectNoteInPageAndWorker(await serveDist(t, app));
  });
}

test("Vite's build: a service worker receives an event", async (t) => {
  const app = await installApp("service-worker");
  await app.run("node", VITE, "build");
  assert.deepEqual(await visit(await serveDist(t, app), "page", "worker"), [NOTE, NOTE]);
});

test("webpack's webworker target: a service worker receives an event", async (t) => {
  const app = await installApp("service-worker", "webpack-service-worker");
  const output = { path: app.folder, filename: "built.js" };
  await app.run(...webpack({ entry: "./worker.js", target: "webworker", output }));
  const url = await serve(t, app.folder);
  assert.deepEqual(await visit(`${url}/unbundled.html`, "worker"), [NOTE]);
});

test("Next.js prerenders without a socket, and its client and server receive an event", async (t) => {
  const app = await installApp("next");
  const { connections } = relay;
  await app.run("next", "build");
  const url = await startServer(t, app, "next", "start", "--hostname", "127.0.0.1");
  assert.match(await (await fetch(url)).text(), /<p>prerendered<\/p>/);
  assert.equal(relay.connections, connections);
  assert.deepEqual(await visit(url, "page"), [NOTE]);
  assert.ok((await (await fetch(`${url}/server`)).text()).includes(`<p>${NOTE}</p>`));
});

test("a plain module script receives an event", async (t) => {
  const app = await installApp("script");
  assert.deepEqual(await visit(await serve(t, app.folder), "page"), [NOTE]);
});

test("a policy that forbids wasm gives an error that names the directive which fixes it", async (t) => {
  const app = await installApp("script", "policy");
  const visitWith = async (scripts: string) => {
    const policy = `default-src 'none'; connect-src ws://127.0.0.1:*; script-src ${scripts}`;
    const url = await serve(t, app.folder, { "content-security-policy": policy });
    return (await visit(`${url}/strict.html`, "page"))[0];
  };
  assert.match(
    (await visitWith("'self'"))!,
    /^wasm-blocked: .*Add 'wasm-unsafe-eval' to script-src/,
  );
  assert.equal(await visitWith("'self' 'wasm-unsafe-eval'"), NOTE);
});
