import assert from "node:assert/strict";
import { after, test } from "node:test";
import { signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import type {} from "./pages/handlers.ts";
import { newTab, startChromium } from "./support/chromium.ts";
import { serveScript } from "./support/site.ts";

const relay = await ScriptedRelay.start();
relay.publish(signedEvents(3));
const browser = await startChromium();
const site = await serveScript(new URL("pages/handlers.ts", import.meta.url));
const page = await newTab(browser);
await page.goto(site.url);
after(() => Promise.all([browser.close().then(site.close), relay.close()]));

for (const target of ["client", "sub"] as const) {
  for (const depth of [0, 1, 30]) {
    test(`a handler may await ${target}.close() below ${depth} awaits, and its item does not repeat`, async () => {
      const runs = await page.evaluate(
        async (relays, target, depth) => {
          const store = memoryStore();
          const runs: { id: unknown; aborted: boolean }[] = [];
          while (runs.length < 2) {
            const client = await connectNostr({ relays, store });
            const sub = client.subscribe({ kinds: [1] }, { name: "notes" });
            const close = async (left: number): Promise<void> => {
              if (left === 0) return { client, sub }[target].close();
              await pause(1);
              await close(left - 1);
            };
            await sub.run(async (item, { signal }) => {
              await close(depth);
              runs.push({ id: item.type === "event" && item.id, aborted: signal.aborted });
            });
            await client.close();
          }
          return runs;
        },
        relay.url,
        target,
        depth,
      );
      assert.deepEqual(
        runs.map(({ aborted }) => aborted),
        [false, false],
      );
      assert.notEqual(runs[0]!.id, runs[1]!.id);
    });
  }
}

test("a close from outside waits for the running handler", async () => {
  const steps = await page.evaluate(async (relays) => {
    const client = await connectNostr({ relays });
    const steps: string[] = [];
    void client.subscribe({ kinds: [1] }).run(async () => {
      steps.push("started");
      await pause(300);
      steps.push("returned");
    });
    while (steps.length === 0) await pause(5);
    await client.close();
    return steps;
  }, relay.url);
  assert.deepEqual(steps, ["started", "returned"]);
});

test("a handler that awaits its own caughtUp() is refused", async () => {
  const code = await page.evaluate(async (relays) => {
    const client = await connectNostr({ relays });
    const sub = client.subscribe({ kinds: [1] });
    let code: unknown;
    await sub.run(async () => {
      await pause(1);
      await sub.caughtUp().catch((error) => (code = error.code));
      await client.close();
    });
    return code;
  }, relay.url);
  assert.equal(code, "invalid-state");
});
