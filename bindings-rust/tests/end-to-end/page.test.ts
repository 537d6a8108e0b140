// A page built on the crate, in Chromium. The suite has built tests/programs/page.rs for it.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  newTab,
  startChromium,
  until,
} from "../../../bindings-wasm/test/browser/support/chromium.ts";
import { serveFolder } from "../../../bindings-wasm/test/browser/support/site.ts";
import { FaultProxy } from "../../../testkit/net/fault-proxy.ts";
import { nowSeconds, signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import { TARGET } from "./paths.ts";

const FOLDER = join(TARGET, "rust-page");
const PAGE = `<!doctype html><script type="module">
  import start, { follow } from "./core.js";
  await start({ module_or_path: await (await fetch("core_bg.wasm")).arrayBuffer() });
  await follow(new URL(location).searchParams.get("relay"), (line) => {
    if (globalThis.isLeaving) throw new Error("leave the loop");
    report(line);
  });
  report("closed");
</script>`;

test("a page loses and repeats nothing across a cut, and then closes", async (t) => {
  writeFileSync(join(FOLDER, "index.html"), PAGE);
  const relay = await ScriptedRelay.start({ cap: 100 });
  const [proxy, site] = await Promise.all([FaultProxy.start(relay.url), serveFolder(FOLDER)]);
  const browser = await startChromium();
  t.after(() => Promise.all([browser.close(), proxy.close(), relay.close(), site.close()]));
  const started = nowSeconds() - 60;
  const events = signedEvents(271, (at) => ({ created_at: started + Math.floor(at / 8) }));

  const [lines, errors]: [string[], unknown[]] = [[], []];
  const ids = () => lines.filter((line) => line !== "caughtUp");
  const page = await newTab(browser);
  page.on("pageerror", (error) => errors.push(error));
  await page.exposeFunction("report", (line: string) => lines.push(line));
  const reach = async (condition: () => unknown): Promise<void> => {
    await until(() => errors.length > 0 || condition());
    assert.deepEqual(errors, []);
  };

  relay.publish(events.slice(0, 20));
  await page.goto(`${site.url}/?relay=${proxy.url}`);
  await reach(() => lines.includes("caughtUp"));
  proxy.refuse();
  proxy.cut();
  relay.publish(events.slice(20, 270));
  await reach(() => proxy.counters.refused > 0);
  proxy.refuse(false);
  await reach(() => ids().length >= 270 && lines.at(-1) === "caughtUp");
  const expected = events.slice(0, 270).map(({ id }) => id);
  assert.deepEqual(ids().toSorted(), expected.toSorted());

  await page.evaluate("globalThis.isLeaving = true");
  relay.publish(events.slice(270));
  await reach(() => lines.includes("closed"));
});
