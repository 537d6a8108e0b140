import assert from "node:assert/strict";
import { once } from "node:events";
import { Agent, createServer, get } from "node:http";
import { text } from "node:stream/consumers";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket as Ws, WebSocketServer } from "ws";
import { BareClient } from "./bare-client.ts";
import { FaultProxy } from "./fault-proxy.ts";
import { listen } from "./listen.ts";
import { waitFor } from "./wait-for.ts";

async function echoServer(t: TestContext) {
  const http = createServer((_request, response) => response.end("plain"));
  const server = new WebSocketServer({ server: http, perMessageDeflate: true });
  server.on("connection", (socket) => {
    socket.on("error", () => {});
    socket.on("message", (data) => socket.send(String(data)));
  });
  const url = `ws://127.0.0.1:${await listen(http)}`;
  t.after(() => {
    for (const socket of server.clients) socket.terminate();
    http.close();
  });
  return { server, url };
}

async function setUp(t: TestContext) {
  const { server, url } = await echoServer(t);
  const proxy = await FaultProxy.start(url);
  t.after(() => proxy.close());
  const client = await BareClient.open(proxy.url);
  const [peer] = server.clients;
  assert(peer);
  return { server, proxy, client, peer };
}

test("messages pass whole, tapped and counted", async (t) => {
  const { proxy, client } = await setUp(t);
  const tapped: unknown[] = [];
  proxy.tap = (text, direction) => tapped.push([direction, text.length]);
  proxy.resetCounters();
  const long = "x".repeat(300_000);
  client.send([long]);
  assert.deepEqual(await client.next(), [long]);
  assert.deepEqual(tapped, [
    ["toServer", 300_004],
    ["toClient", 300_004],
  ]);
  assert.deepEqual(proxy.counters.toServer, { bytes: 300_018, messages: 1 });
  assert.deepEqual(proxy.counters.toClient, { bytes: 300_014, messages: 1 });
  client.socket.close(1000);
  assert.equal(await client.closed, 1000);
  await waitFor(() => proxy.openConnections === 0);
});

test("a connection that carried plain HTTP can still be upgraded", async (t) => {
  const { proxy } = await setUp(t);
  const agent = new Agent({ keepAlive: true });
  const [response] = await once(get(proxy.httpUrl, { agent }), "response");
  assert.equal(await text(response), "plain");
  const socket = new Ws(proxy.url, { agent });
  await once(socket, "open");
  assert.deepEqual([proxy.counters.connections, proxy.counters.upgrades], [2, 2]);
  proxy.closeWith(1012);
  assert.equal((await once(socket, "close"))[0], 1012);
});

test("a cut reaches both ends, and refused dials are counted", async (t) => {
  const { server, proxy, client } = await setUp(t);
  proxy.refuse();
  proxy.cut();
  assert.equal(await client.closed, 1006);
  await waitFor(() => server.clients.size === 0);
  await assert.rejects(BareClient.open(proxy.url), /ECONNRESET|EPIPE/);
  proxy.refuse(false);
  await BareClient.open(proxy.url);
  assert.deepEqual([proxy.counters.refused, proxy.dialTimes.length], [1, 3]);
});

test("a frozen connection stays silent and open, also after a thaw", async (t) => {
  const { proxy, client, peer } = await setUp(t);
  proxy.freeze({ newConnections: true });
  const dialling = new Ws(proxy.url).on("error", () => {});
  await waitFor(() => proxy.openConnections === 2);
  proxy.thaw();
  peer.send("lost");
  peer.terminate();
  proxy.cut();
  await BareClient.open(proxy.url);
  await sleep(100);
  assert.deepEqual(client.inbox, []);
  assert.deepEqual([client.socket.readyState, dialling.readyState], [Ws.OPEN, Ws.CONNECTING]);
  client.close();
  await waitFor(() => proxy.openConnections === 2);
});

test("a close frame lands between frames of a busy stream", async (t) => {
  const { server, proxy, peer } = await setUp(t);
  peer.terminate();
  server.on("connection", (socket) => {
    for (let i = 0; i < 200; i++) socket.send("x".repeat(100_000));
  });
  const socket = new WebSocket(proxy.url);
  await once(socket, "message");
  proxy.closeWith(1012, "restarting");
  const [{ code, reason, wasClean }] = await once(socket, "close");
  assert.deepEqual([code, reason, wasClean], [1012, "restarting", true]);
});

for (const fault of ["cutAfter", "freezeAfter"] as const) {
  test(`${fault} lets exactly the counted messages through`, async (t) => {
    const { proxy, client, peer } = await setUp(t);
    proxy.latencyMs = 10;
    const fired = proxy[fault](3, (text) => Number(text) % 2 === 0);
    for (let i = 0; i < 100; i++) peer.send(String(i));
    await fired;
    await sleep(100);
    assert.deepEqual(client.inbox, ["0", "1", "2", "3", "4"]);
    assert.equal(client.socket.readyState, fault === "cutAfter" ? Ws.CLOSED : Ws.OPEN);
  });
}

test("latency and the connect delay add up", async (t) => {
  const { proxy } = await setUp(t);
  proxy.connectDelayMs = 100;
  proxy.latencyMs = 50;
  const start = performance.now();
  const client = await BareClient.open(proxy.url);
  client.send([1]);
  await client.next();
  assert(performance.now() - start >= 295);
});

test("a client that stops reading holds the server back, and loses nothing", async (t) => {
  const { proxy, client, peer } = await setUp(t);
  client.socket.pause();
  const message = "x".repeat(64_000);
  for (let i = 0; i < 1000; i++) peer.send(message);
  await sleep(300);
  assert(proxy.counters.toClient.messages < 500, `${proxy.counters.toClient.messages} passed`);
  client.socket.resume();
  await waitFor(() => client.inbox.length === 1000, 20_000);
});
