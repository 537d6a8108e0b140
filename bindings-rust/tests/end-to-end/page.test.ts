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
import { startFeed } from "../../../bindings-uniffi/test-servers/feed.ts";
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
const BARE_PAGE = `<!doctype html><script type="module">
  import start, * as crate from "./core.js";
  await start({ module_or_path: await (await fetch("core_bg.wasm")).arrayBuffer() });
  globalThis.crate = crate;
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

test("a page reads event streams with fetch, and binary messages with a codec", async (t) => {
  writeFileSync(join(FOLDER, "bare.html"), BARE_PAGE);
  const [feed, site, browser] = await Promise.all([
    startFeed(),
    serveFolder(FOLDER),
    startChromium(),
  ]);
  t.after(() => Promise.all([browser.close(), feed.close(), site.close()]));
  const page = await newTab(browser);
  await page.goto(`${site.url}/bare.html`);
  await until(() => page.evaluate("'crate' in globalThis"));
  const origin = feed.url.replace("ws:", "http:");
  const stream = (path: string, count: number, start = "Promise.resolve()") =>
    page.evaluate(`crate.stream("${origin}${path}", ${count}, ${start})`);
  const numbers = (count: number) => Array.from({ length: count }, (_, at) => String(at + 1));

  await t.test("a stream sends its headers, resumes after its end and hangs up", async () => {
    assert.deepEqual(await stream("/events?count=3&each=2", 3), numbers(3));
    const asked = feed.seen.visits.map(
      (headers) => `${headers["x-name"]} ${headers["last-event-id"]}`,
    );
    assert.deepEqual(asked, ["Zoë undefined", "Zoë 2"]);
    await until(() => feed.seen.open === 0);
  });

  await t.test("a redirect is followed, 204 ends a stream, and a refusal fails it", async () => {
    assert.deepEqual(await stream("/moved", 3), numbers(3));
    assert.deepEqual(await stream("/over", 1), []);
    await assert.rejects(stream("/refused", 1), /403/);
    await assert.rejects(stream("/page", 1), /text\/html/);
  });

  await t.test("a slow consumer ends the download, resumes it and loses nothing", async () => {
    Object.assign(feed.seen, { visits: [], sent: 0 });
    const held = "new Promise((resolve) => (globalThis.release = resolve))";
    const cursors = stream("/events?count=2000&bytes=16000", 2000, held);
    // The server never ends this response.
    await until(() => feed.seen.sent > 0 && feed.seen.open === 0);
    await page.evaluate("release()");
    assert.deepEqual(await cursors, numbers(2000));
    assert.ok(feed.seen.visits[1]?.["last-event-id"]);
  });

  await t.test("a codec translates both ways", async () => {
    assert.equal(await page.evaluate(`crate.echo("${feed.url}", "é")`), "é");
  });
});
