// What every preset does on its real server: login, refusal, unsubscribing and a topic's end.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { SET_UPS } from "../../../testkit/matrix/set-ups.ts";
import { PRESETS, REFUSAL } from "../../../testkit/servers/presets/preset-server.ts";
import { startServer } from "../../../testkit/servers/presets/start.ts";
import { until } from "../store/support/harness.ts";
import { ending, openPreset, publish, story } from "./setup.ts";

const token = "open sesame";

/** Two wires have no way to refuse a topic, and refuse a URL. */
const FORBIDDEN_PATHS: Record<string, { path: string; words: string } | undefined> = {
  sse: { path: "/secret", words: REFUSAL },
  socketIo: { path: "/secret", words: "Invalid namespace" },
};

for (const preset of PRESETS) {
  const { login } = SET_UPS[preset];

  describe(preset, { concurrency: true }, () => {
    test("logs in on every connection", async (t) => {
      const server = await startServer(preset, { token });
      const { client, listen, outage } = await openPreset(t, preset, server, () => login(token));
      const ticks = await listen("tick");
      await publish(server, "tick", [1]);
      await ticks.take(1, "event");
      await outage(() => publish(server, "tick", [2, 3]));
      assert.deepEqual(await story(ticks, 3), [1, 2, 3]);
      const unexpected = client.problems.filter(({ code }) => code !== "connection-lost");
      assert.deepEqual(unexpected, []);
    });

    test("takes its login from `credentials`", async (t) => {
      const server = await startServer(preset, { token });
      const credentials = () => login(token);
      const { listen } = await openPreset(t, preset, server, () => ({ credentials }));
      const ticks = await listen("tick");
      await publish(server, "tick", [1]);
      assert.deepEqual(await story(ticks, 1), [1]);
    });

    test("a refused login ends with the server's own words", async (t) => {
      const server = await startServer(preset, { token });
      const { subscribe, proxy } = await openPreset(t, preset, server, () => login("wrong"));
      const error = await ending(subscribe("tick"));
      assert.equal(error?.code, "refused");
      assert.ok(error.message.includes(REFUSAL), error.message);
      assert.equal(proxy.counters.connections, 1);
    });

    const forbidden = FORBIDDEN_PATHS[preset];
    if (forbidden) {
      test("a refused URL ends with the server's own words", async (t) => {
        const options = (origin: string) => ({ url: origin + forbidden.path });
        const { subscribe } = await openPreset(t, preset, await startServer(preset), options);
        const error = await ending(subscribe("tick"));
        assert.equal(error?.code, "refused");
        assert.ok(error.message.includes(forbidden.words), error.message);
      });
    } else {
      test("a refused topic ends alone, with the server's own words", async (t) => {
        const server = await startServer(preset);
        const { subscribe, listen } = await openPreset(t, preset, server);
        const ticks = await listen("tick");
        const error = await ending(subscribe("secret"));
        assert.equal(error?.code, "refused");
        assert.ok(error.message.includes(REFUSAL), error.message);
        await publish(server, "tick", [1]);
        assert.deepEqual(await story(ticks, 1), [1]);
      });
    }

    test("two topics resume apart", async (t) => {
      const server = await startServer(preset);
      const { listen, outage } = await openPreset(t, preset, server);
      const [ticks, tocks] = [await listen("tick"), await listen("tock")];
      await publish(server, "tick", [1]);
      await publish(server, "tock", [2]);
      await Promise.all([ticks.take(1, "event"), tocks.take(1, "event")]);
      await outage(async () => {
        await publish(server, "tock", [3]);
        await publish(server, "tick", [4, 5]);
      });
      assert.deepEqual(await story(ticks, 3), [1, 4, 5]);
      assert.deepEqual(await story(tocks, 2), [2, 3]);
    });

    test("the server hears of an unsubscribe, and the other topic goes on", async (t) => {
      const server = await startServer(preset);
      const { client, listen } = await openPreset(t, preset, server);
      const [ticks, tocks] = [await listen("tick"), await listen("tock")];
      const before = await server.listeners("tick");
      await ticks.sub.close();
      // Socket.IO has no unsubscribe: its server sends every name for as long as the socket lives.
      if (preset !== "socketIo") await until(async () => (await server.listeners("tick")) < before);
      await publish(server, "tick", [1]);
      await publish(server, "tock", [2]);
      assert.deepEqual([await story(tocks, 1), await story(ticks, 0)], [[2], []]);
      assert.deepEqual(client.problems, []);
      await client.close();
      await until(async () => (await server.listeners("tock")) === 0);
    });

    test("a topic that the server ends is over after its last event", async (t) => {
      const server = await startServer(preset);
      const ticks = await (await openPreset(t, preset, server)).listen("tick");
      await publish(server, "tick", [1, 2]);
      await server.end("tick");
      // These two end a topic by throwing its listeners out.
      const isThrownOut = preset === "socketIo" || preset === "centrifuge";
      assert.equal((await ending(ticks))?.code, isThrownOut ? "refused" : undefined);
      assert.deepEqual(await story(ticks, 2), [1, 2]);
    });
  });
}
