import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { Program } from "./program.ts";
import { QUICK_RETRY } from "../store/support/harness.ts";
import { eventually, idsOf, type Options, suite, test, type World } from "./world.ts";

const SUBSCRIBER = new URL("subscriber.ts", import.meta.url);

async function liveSubscriber(world: World, options: Options = {}) {
  const { relay, proxy } = await world.relay();
  const app = new Program(world, SUBSCRIBER, proxy.url, JSON.stringify(options));
  await eventually(() => app.lines.includes("caughtUp"));
  return { relay, proxy, app };
}

suite("a subscriber's process", () => {
  test("gets each event once after SIGSTOP, though the relay dropped it meanwhile", async (world) => {
    const { relay, proxy, app } = await liveSubscriber(world, { retry: QUICK_RETRY });
    const [unread, missed] = [signedEvents(30), signedEvents(30)];
    app.child.kill("SIGSTOP");
    relay.publish(unread);
    // Longer than the watchdog allows, so that every timer is overdue on waking.
    await sleep(3000);
    proxy.freeze();
    relay.publish(missed);
    app.child.kill("SIGCONT");
    await eventually(() => app.lines.length > 61 && app.lines.at(-1) === "caughtUp");
    assert.deepEqual(
      app.lines.filter((line) => line !== "caughtUp").sort(),
      idsOf([...unread, ...missed]).sort(),
    );
  });

  test("exits by itself after a close while live", async (world) => {
    const { app } = await liveSubscriber(world);
    app.child.stdin.end();
    assert.deepEqual([await app.ended(), app.stderr], [0, ""]);
  });

  test("exits by itself after a close while waiting to retry", async (world) => {
    const { proxy, app } = await liveSubscriber(world, { retry: { initialDelayMs: 3_600_000 } });
    proxy.refuse();
    proxy.cut();
    await sleep(500);
    app.child.stdin.end();
    assert.equal(await app.ended(), 0);
    assert.match(app.stderr, /^(restitch: connection-lost: .*\n)*$/);
  });

  test("exits by itself after a close while a dial hangs", async (world) => {
    const { proxy } = await world.relay();
    proxy.freeze({ newConnections: true });
    const app = new Program(world, SUBSCRIBER, proxy.url, '{ "dialTimeoutMs": 3600000 }');
    await eventually(() => proxy.counters.connections > 0);
    app.child.stdin.end();
    assert.deepEqual([await app.ended(), app.stderr], [0, ""]);
  });

  test("exits by itself after a close on a half-open socket", async (world) => {
    const { proxy, app } = await liveSubscriber(world);
    proxy.freeze();
    app.child.stdin.end();
    assert.deepEqual([await app.ended(), app.stderr], [0, ""]);
  });
});
