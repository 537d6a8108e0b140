import assert from "node:assert/strict";
import { test } from "node:test";
import { connect } from "restitch/custom";
import { open, Tape, until } from "../store/support/harness.ts";
import { remoteServers } from "../store/support/remote.ts";
import { bytesOf, requests, send, story } from "./raw.ts";
import { values } from "./setup.ts";

const servers = remoteServers();
const protocol = { event: { data: "n" } };
const MIXED = [bytesOf('{"n":"é"}'), '{"n":2}', bytesOf('{"n":3}\n{"n":4}'), '{"n":5}'];

test("JSON in a binary message is read like text", async (t) => {
  const raw = await servers.raw(t);
  const tape = new Tape((await open(t, connect, { url: raw.url, protocol })).subscribe());
  await send(raw, 0, MIXED);
  assert.deepEqual(await values(tape, 5), ["é", 2, 3, 4, 5]);
});

test("bytes that are no text are reported, and the socket goes on", async (t) => {
  const raw = await servers.raw(t);
  const client = await open(t, connect, { url: raw.url, protocol });
  const tape = new Tape(client.subscribe());
  await send(raw, 0, [[0xff, 0xfe], '{"n":1}']);
  assert.deepEqual(await values(tape, 1), [1]);
  assert.equal(client.problems[0]?.code, "bad-frame");
  assert.match(client.problems[0].message, /binary/);
  assert.equal((await requests(raw, 1)).length, 1);
});

test("a socket that stays the app's keeps its Blobs, which are read in order before its close", async (t) => {
  const raw = await servers.raw(t);
  const sockets: WebSocket[] = [];
  const client = await open(t, connect, {
    url: raw.url,
    protocol,
    leaveOpen: true,
    transport({ url }) {
      const socket = new WebSocket(url);
      socket.binaryType = "blob";
      sockets.push(socket);
      return socket;
    },
  });
  const tape = new Tape(client.subscribe());
  await raw.do(async (s, messages) => {
    await s.send(0, messages);
    s.sockets[0]!.close(1000);
  }, MIXED);
  await until(() => sockets.length > 1);
  assert.deepEqual(story(tape).slice(0, 5), ["é", 2, 3, 4, 5]);
  assert.equal(sockets[0]!.binaryType, "blob");
});

test("a WebSocket is dialled with the app's headers and the description's subprotocols", async (t) => {
  const raw = await servers.raw(t);
  const client = await open(t, connect, {
    url: raw.url,
    headers: { "X-Key": "k" },
    protocol: { ...protocol, subprotocols: ["feed.v1"] },
  });
  await client.connected();
  const { headers } = (await requests(raw, 1))[0]!;
  assert.deepEqual([headers["x-key"], headers["sec-websocket-protocol"]], ["k", "feed.v1"]);
});
