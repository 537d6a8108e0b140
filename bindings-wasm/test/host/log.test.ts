import assert from "node:assert/strict";
import { Program } from "../nostr/program.ts";
import { eventually, severalRetries, suite, test, type World } from "../nostr/world.ts";
import { QUICK_RETRY } from "../store/support/harness.ts";

const script = new URL("../nostr/subscriber.ts", import.meta.url);
const logged = (app: Program) => app.stderr.split("\n").filter(Boolean);

for (const socket of ["built-in", "ws"]) {
  const subscriber = (world: World, url: string) =>
    new Program(
      world,
      { script, env: { RESTITCH_TEST_SOCKET: socket } },
      url,
      JSON.stringify({ retry: QUICK_RETRY }),
    );

  suite(`with no onError, on the ${socket} socket`, () => {
    test("HTTP 401 and then 404 are logged once each, however often they come", async (world) => {
      const { relay } = await world.relay();
      let dials = 0;
      relay.gateway = () => ({ status: ++dials <= 5 ? 401 : 404, body: "" });
      const app = subscriber(world, relay.url);
      await eventually(() => dials > 10 && app.stderr.includes("404"));
      assert.deepEqual(
        logged(app).map((line) => /^restitch: .*HTTP (\d+)/.exec(line)?.[1]),
        ["401", "404"],
      );
      assert.ok(app.stderr.includes(relay.url), app.stderr);
    });

    test("a closed port is logged once, with its cause", async (world) => {
      const { relay } = await world.relay();
      await relay.close();
      const app = subscriber(world, relay.url);
      await eventually(() => app.stderr);
      await severalRetries();
      assert.equal(logged(app).length, 1, app.stderr);
      assert.match(app.stderr, /ECONNREFUSED/);
    });
  });
}
