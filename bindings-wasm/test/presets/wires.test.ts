// What is particular to one or two presets, on their real servers.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { graphqlWs, socketIo } from "restitch/protocols";
import { BRIEF_FAILURE } from "../../../testkit/servers/presets/brief-failures.ts";
import { start as startGraphqlWs } from "../../../testkit/servers/presets/graphql-ws.ts";
import { start as startSocketIo } from "../../../testkit/servers/presets/socket-io.ts";
import { startServer } from "../../../testkit/servers/presets/start.ts";
import { start as startTrpc } from "../../../testkit/servers/presets/trpc.ts";
import { range, until } from "../store/support/harness.ts";
import { ending, openPreset, publish, story } from "./setup.ts";

const query = "subscription($after: Int, $every: Int) { tick(after: $after, every: $every) { n } }";

const WITH_INPUT = [
  { preset: "trpc", start: startTrpc, values: (every: number) => ({ input: { every } }) },
  {
    preset: "graphqlWs",
    start: startGraphqlWs,
    values: (every: number) => ({ query, variables: { every } }),
  },
] as const;

describe("presets", { concurrency: true }, () => {
  for (const { preset, start, values } of WITH_INPUT) {
    test(`${preset}: a brief failure does not cost the cursor`, async (t) => {
      const server = await start();
      const { client, listen, outage } = await openPreset(t, preset, server);
      const ticks = await listen("tick");
      await publish(server, "tick", [1]);
      await ticks.take(1, "event");
      server.failures.left = 2;
      await outage(() => publish(server, "tick", [2, 3]));
      assert.deepEqual(await story(ticks, 3), [1, 2, 3]);
      assert.ok(client.problems.some(({ message }) => message.includes(BRIEF_FAILURE)));
    });

    test(`${preset}: subscriptions to one topic keep their own values`, async (t) => {
      const server = await start();
      const { listen, outage } = await openPreset(t, preset, server);
      const [twos, threes] = [await listen("tick", values(2)), await listen("tick", values(3))];
      await publish(server, "tick", range(1, 5));
      await Promise.all([twos.take(2, "event"), threes.take(1, "event")]);
      await outage(() => publish(server, "tick", range(5, 10)));
      assert.deepEqual(await story(twos, 4), [2, 4, 6, 8]);
      assert.deepEqual(await story(threes, 3), [3, 6, 9]);
    });
  }

  for (const preset of ["sse", "socketIo", "trpc", "graphqlWs"] as const) {
    test(`${preset}: an outage before the first event is a gap`, async (t) => {
      const server = await startServer(preset);
      const { listen, outage } = await openPreset(t, preset, server);
      const ticks = await listen("tick");
      await outage(async () => {
        await until(async () => (await server.listeners("tick")) === 0);
        await publish(server, "tick", [1]);
      });
      await until(() => server.listeners("tick"));
      await publish(server, "tick", [2]);
      await ticks.take(1, "gap");
      assert.deepEqual(await story(ticks, 1), ["noCursor", 2]);
    });
  }

  for (const preset of ["durableStreams", "centrifuge"] as const) {
    test(`${preset}: an outage before the first event loses nothing`, async (t) => {
      const server = await startServer(preset);
      const { listen, outage } = await openPreset(t, preset, server);
      const ticks = await listen("tick");
      await outage(() => publish(server, "tick", [1, 2]));
      assert.deepEqual(await story(ticks, 2), [1, 2]);
    });
  }

  test("durableStreams: a stream that is made again and outgrows the old one is a gap", async (t) => {
    const server = await startServer("durableStreams");
    const { listen, outage } = await openPreset(t, "durableStreams", server);
    const ticks = await listen("tick");
    await publish(server, "tick", [1, 2]);
    await ticks.take(2, "event");
    await outage(async () => {
      await server.restartEmpty();
      await publish(server, "tick", [3, 4, 5, 6]);
    });
    assert.deepEqual(await story(ticks, 6), [1, 2, "epochChanged", 3, 4, 5, 6]);
  });

  test("socketIo: the URL's path is the namespace, and a write is an emit", async (t) => {
    const server = await startSocketIo({ path: "/live", namespace: "/chat" });
    const { client, listen, outage } = await openPreset(t, "socketIo", server, (origin) => ({
      url: `${origin}/chat`,
      protocol: socketIo({ path: "/live" }),
    }));
    const ticks = await listen("tick");
    await client.write("tick", { n: 1 });
    await ticks.take(1, "event");
    await outage(() => publish(server, "tick", [2]));
    assert.deepEqual(await story(ticks, 2), [1, 2]);
  });

  test("centrifuge: a write is a publication", async (t) => {
    const server = await startServer("centrifuge");
    const { client, listen } = await openPreset(t, "centrifuge", server);
    const ticks = await listen("tick");
    await client.write("tick", { n: 1 });
    assert.deepEqual(await story(ticks, 1), [1]);
  });

  test("graphqlWs: without a cursor, an outage is a gap", async (t) => {
    const server = await startGraphqlWs();
    const options = () => ({ protocol: graphqlWs() });
    const { listen, outage } = await openPreset(t, "graphqlWs", server, options);
    const ticks = await listen("tick");
    await publish(server, "tick", [1]);
    await ticks.take(1, "event");
    await outage(() => until(async () => (await server.listeners("tick")) === 0));
    await until(() => server.listeners("tick"));
    await publish(server, "tick", [2]);
    assert.deepEqual(await story(ticks, 2), [1, "noCursor", 2]);
  });

  test("graphqlWs: a query that the schema rejects is refused", async (t) => {
    const { subscribe } = await openPreset(t, "graphqlWs", await startGraphqlWs());
    const error = await ending(subscribe("tick", { query: query.replace("tick", "tack") }));
    assert.equal(error?.code, "refused");
    assert.match(error.message, /Cannot query field/);
  });

  test("graphqlWs: a query that would ignore its cursor is an error", async (t) => {
    const { client } = await openPreset(t, "graphqlWs", await startGraphqlWs());
    const values = { query: "subscription($afterAll: Int) { tick(every: $afterAll) { n } }" };
    assert.throws(() => client.subscribe("tick", { values }), {
      code: "invalid-argument",
      message: /values\.query must use \$after/,
    });
    await client.subscribe("tick", { values, catchUp: "none" }).close();
  });

  test("trpc: a procedure that does not exist is refused", async (t) => {
    const { subscribe } = await openPreset(t, "trpc", await startTrpc());
    const error = await ending(subscribe("tack"));
    assert.equal(error?.code, "refused");
    assert.match(error.message, /tack/);
  });
});
