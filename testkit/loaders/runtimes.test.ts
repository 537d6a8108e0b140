import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import { appIn, installApp, TARBALL } from "./app.ts";
import { NOTE, startRelayWithNote } from "./note.ts";

const relay = await startRelayWithNote();
const scripts = await installApp("node");

const COMMANDS: Record<string, [string, ...string[]]> = {
  "Node, by import,": ["node", "import.js"],
  "Node, by require,": ["node", "require.cjs", "--sqlite"],
  "Node, unable to require ES modules,": [
    "node",
    "--no-experimental-require-module",
    "require.cjs",
    "--sqlite",
  ],
  "Bun, by import,": ["bun", "import.js"],
  "Bun, by require,": ["bun", "require.cjs"],
  Deno: ["deno", "run", "--allow-net=127.0.0.1", "--allow-env=RELAY", "import.js"],
};

for (const [runtime, command] of Object.entries(COMMANDS)) {
  test(`${runtime} receives an event`, async () => {
    assert.equal(await scripts.run(...command), NOTE);
  });
}

test("Bun receives an event with the SQLite store", async (t) => {
  // conda-forge's build of Bun 1.3.11 does not find its SQLite library.
  const open = 'import { Database } from "bun:sqlite"; new Database(":memory:")';
  const outcome = await scripts.run("bun", "--eval", open).catch(String);
  if (outcome.includes("cannot open shared object")) return t.skip("this Bun has no SQLite");
  assert.equal(await scripts.run("bun", "require.cjs", "--sqlite"), NOTE);
});

for (const runtime of ["node", "bun"]) {
  test(`import and require share one RestitchError in ${runtime}`, async () => {
    assert.equal(await scripts.run(runtime, "mixed.js"), "true");
  });
}

test("importing starts nothing, and neither reads nor adds platform globals", async () => {
  assert.equal(await scripts.run("node", "effects.js"), "[]");
});

test("Vitest receives an event", async () => {
  const app = await installApp("vitest");
  assert.match(await app.run("vitest", "run"), /Tests +1 passed/);
});

for (const environment of ["node", "jsdom"]) {
  test(`Jest receives an event in its ${environment} environment`, async () => {
    const app = await installApp("jest", `jest-${environment}`);
    const report = JSON.parse(await app.run("jest", `--env=${environment}`, "--json"));
    assert.equal(report.numPassedTests, 6);
  });
}

test("a Cloudflare Worker receives an event in each request", async (t) => {
  const app = await installApp("workers");
  // Wrangler reads its settings as it loads. Its command line would look for updates on a failure.
  // It is required, so that linting does not need it installed.
  const { unstable_startWorker: startWorker } = createRequire(import.meta.url)("wrangler");
  const server = { hostname: "127.0.0.1", port: 0 };
  const worker = await startWorker({
    config: join(app.folder, "wrangler.json"),
    dev: {
      server,
      inspector: false,
      watch: false,
      remote: false,
      persist: false,
      logLevel: "warn",
    },
  });
  t.after(() => worker.dispose());
  const url = new URL(`/?relay=${relay.url}`, await worker.url);
  const request = async () => (await fetch(url, { signal: AbortSignal.timeout(60_000) })).text();
  assert.deepEqual(await Promise.all([request(), request()]), [NOTE, NOTE]);
  assert.equal(await request(), NOTE);
});

test("publint finds nothing", async () => {
  assert.match(await appIn(import.meta.dirname).run("publint", "--strict", TARBALL), /All good/);
});

test("attw finds types for every entry", async () => {
  const args = ["--no-definitely-typed", TARBALL];
  assert.match(await appIn(import.meta.dirname).run("attw", ...args), /restitch\/react/);
});
