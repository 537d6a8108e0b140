// A binary wire: the real @atproto/xrpc-server, read through a CBOR codec.
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { type Codec, connect } from "restitch/custom";
import { cbor, METHOD, start } from "../../../testkit/servers/presets/xrpc.ts";
import { open, range, Tape, until } from "../store/support/harness.ts";
import { behindProxy, publish } from "./setup.ts";

/** A message is two CBOR values in a row. */
const codec: Codec = {
  decode(data) {
    const [header, rest] = cbor.decodeFirst(data as Uint8Array);
    return [{ header, body: cbor.decode(rest) }];
  },
};

async function follow(t: TestContext) {
  const server = await start();
  const proxy = await behindProxy(t, server);
  const client = await open(t, connect, {
    url: `${proxy.origin}/xrpc/${METHOD}?cursor={cursor}`,
    codec,
    protocol: {
      event: { when: { "/header/op": 1 }, cursor: "/body/seq", data: "body" },
      error: {
        when: { "/header/op": -1 },
        message: "/body/message",
        gap: { "/body/error": "FutureCursor" },
      },
      catchUp: "cursor",
      cursor: { type: "number" },
    },
  });
  const tape = new Tape(client.subscribe<{ seq: number }>());
  await until(() => server.listeners("tick"));
  await publish(server, "tick", range(1, 11));
  await tape.take(10, "event");
  const seqs = async (count: number) => (await tape.take(count, "event")).map((it) => it.event.seq);
  return { server, proxy, tape, seqs };
}

test("a stream of CBOR resumes across a cut, with each event once", async (t) => {
  const { server, proxy, tape, seqs } = await follow(t);
  const cut = proxy.cutAfter(50);
  await publish(server, "tick", range(11, 301));
  await cut;
  await tape.take(300, "event");
  await publish(server, "tick", [301]);
  assert.deepEqual(await seqs(301), range(1, 302));
  assert.deepEqual([tape.of("gap"), proxy.counters.upgrades], [[], 2]);
  assert.ok(tape.of("event").every(({ redelivered }) => !redelivered));
});

test("the server's error for an unknown cursor is a gap, and the stream goes on", async (t) => {
  const { server, tape, seqs } = await follow(t);
  await server.restartEmpty();
  await until(() => server.listeners("tick"));
  await publish(server, "tick", [20]);
  assert.deepEqual(await seqs(11), [...range(1, 11), 20]);
  assert.deepEqual(
    tape.of("gap").map(({ reason }) => reason),
    ["cursorTooOld"],
  );
});
