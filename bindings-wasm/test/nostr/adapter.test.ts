// `webSocketOver`, frame by frame. bench/adapter tries it under four other libraries.

import assert from "node:assert/strict";
import { webSocketOver } from "restitch/nostr/websocket";
import {
  Author,
  nowSeconds,
  signedEvent,
  signedEvents,
} from "../../../testkit/servers/nostr/events.ts";
import { startRustNostr } from "../../../testkit/servers/real/rust-nostr.ts";
import { eventually, idsOf, NOTES, outage, recentNotes, suite, test, type World } from "./world.ts";

const user = new Author("user");

async function open(world: World, url: string, clientOptions?, options?) {
  const client = await world.client(undefined, clientOptions);
  const socket = new (webSocketOver(client, options))(url);
  const frames: any[][] = []; // eslint-disable-line @typescript-eslint/no-explicit-any
  socket.onmessage = ({ data }) => frames.push(JSON.parse(data));
  await new Promise((resolve) => socket.addEventListener("open", resolve));
  const all = (type: string) => frames.filter((frame) => frame[0] === type);
  const send = (...frame: unknown[]) => socket.send(JSON.stringify(frame));
  const nth = async (type: string, count = 1) => {
    await eventually(() => all(type).length >= count);
    return all(type)[count - 1];
  };
  const answer = (challenge: string) =>
    send(
      "AUTH",
      user.sign({
        kind: 22242,
        tags: [
          ["relay", url],
          ["challenge", challenge],
        ],
      }),
    );
  return { client, socket, all, send, nth, answer };
}

suite("webSocketOver", () => {
  test("a REQ has one EOSE and every event across an outage, until its CLOSE", async (world) => {
    const { relay, proxy } = await world.relay({ cap: 50 });
    const { socket, all, send, nth } = await open(world, proxy.url);
    send("REQ", 'a "b"', { ...NOTES, limit: 5 });
    assert.deepEqual(await nth("EOSE"), ["EOSE", 'a "b"']);
    const missed = signedEvents(120, (at) => ({ created_at: nowSeconds() + 1 + (at % 20) }));
    await outage(proxy, () => relay.publish(missed));
    await nth("EVENT", 120);
    assert.deepEqual(
      all("EVENT")
        .map((frame) => frame[2].id)
        .sort(),
      idsOf(missed).sort(),
    );
    assert.deepEqual([all("EOSE").length, socket.readyState], [1, socket.OPEN]);
    send("CLOSE", 'a "b"');
    await eventually(() => relay.subscriptions.length === 0);
  });

  test("an EVENT in an outage gets its OK later, and a probe its EOSE at once", async (world) => {
    const { relay, proxy } = await world.relay();
    const { send, nth } = await open(world, proxy.url);
    const note = signedEvent();
    proxy.refuse();
    send("EVENT", note);
    send("REQ", "probe", { kinds: [99], limit: 0 });
    await nth("EOSE");
    await eventually(() => proxy.counters.refused > 1);
    proxy.refuse(false);
    assert.deepEqual((await nth("OK")).slice(0, 3), ["OK", note.id, true]);
    send("EVENT", { ...signedEvent(), sig: "0".repeat(128) });
    assert.match((await nth("OK", 2)).slice(2).join(), /^false,invalid/);
    assert.equal(relay.log.published[0].id, note.id);
  });

  test("a COUNT is answered, or closed where the relay lacks it", async (world) => {
    const real = await world.realRelay(startRustNostr());
    await real.relay.publish(recentNotes(3));
    const [counting, lacking] = [
      await open(world, real.proxy.url),
      await open(world, (await world.relay()).proxy.url),
    ];
    for (const { send } of [counting, lacking]) send("COUNT", "n", NOTES);
    assert.deepEqual(await counting.nth("COUNT"), ["COUNT", "n", { count: 3 }]);
    assert.match((await lacking.nth("CLOSED"))[2], /^unsupported:/);
  });

  test("the library answers each connection's challenge, and its REQ goes on", async (world) => {
    const { relay, proxy } = await world.relay({ auth: "closed" });
    const { all, send, nth, answer } = await open(world, proxy.url);
    send("REQ", "a", NOTES);
    answer((await nth("AUTH"))[1]);
    await nth("EOSE");
    await outage(proxy, () => relay.publish(signedEvent()));
    answer((await nth("AUTH", 2))[1]);
    await nth("EVENT");
    assert.deepEqual([relay.log.authenticated, all("CLOSED")], [[user.pubkey, user.pubkey], []]);
  });

  test("a library that waits to be refused is, and then logs in on the same connection", async (world) => {
    const { relay, proxy } = await world.relay({ auth: "closed" });
    relay.publish(signedEvent());
    const { all, send, nth, answer } = await open(world, proxy.url);
    send("REQ", "a", NOTES);
    assert.match((await nth("CLOSED"))[2], /^auth-required:/);
    answer((await nth("AUTH"))[1]);
    await nth("OK");
    send("REQ", "a", NOTES);
    await nth("EOSE");
    await eventually(() => relay.subscriptions.length === 1);
    assert.deepEqual([all("EVENT").length, relay.connections], [1, 1]);
  });

  test("the client's own signer logs in without the library", async (world) => {
    const { proxy } = await world.relay({ auth: "closed" });
    const { all, send, nth } = await open(world, proxy.url, { signer: user });
    send("REQ", "a", NOTES);
    await nth("EOSE");
    assert.deepEqual(all("AUTH"), []);
  });

  test("a gap reaches the callback", async (world) => {
    const { relay, proxy } = await world.relay({ cap: 50 });
    const [gaps, second] = [[], nowSeconds() - 5];
    relay.publish(signedEvents(60, { created_at: second }));
    const onGap = (gap, request) => gaps.push([gap.from, gap.reason, request]);
    const { send, nth } = await open(world, proxy.url, {}, { onGap });
    send("REQ", "a", NOTES);
    await nth("EOSE");
    assert.deepEqual(gaps, [[second, "crowded", { id: "a", filters: [NOTES] }]]);
  });

  test("bad input is answered, and the socket closes with its client", async (world) => {
    const { client, socket, send, nth } = await open(world, (await world.relay()).proxy.url);
    socket.send("{");
    send("REQ", "a", { kinds: ["one"] });
    assert.match((await nth("NOTICE"))[1], /^invalid:/);
    assert.match((await nth("CLOSED"))[2], /^invalid: .*kinds/);
    await client.close();
    await eventually(() => socket.readyState === socket.CLOSED);
  });
});
