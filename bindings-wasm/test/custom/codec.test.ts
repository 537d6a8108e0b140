import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { type Codec, connect } from "restitch/custom";
import { open, Tape } from "../store/support/harness.ts";
import { remoteServers } from "../store/support/remote.ts";
import { bytesOf, received, requests, send, story } from "./raw.ts";
import { values } from "./setup.ts";

const servers = remoteServers();

const protocol = {
  subscribe: { send: { watch: "{topic}", after: "{cursor}", depth: "{depth?}" } },
  write: { send: { set: "{topic}", to: "{value}" } },
  event: { when: { n: "*" }, topic: "topic", cursor: "n", data: "value" },
  catchUp: "cursor",
  cursor: { type: "number" },
};

const flip = (bytes: Iterable<number>) => Uint8Array.from(bytes, (byte) => byte ^ 0xff);
const flipped = (frames: unknown) => [...flip(bytesOf(JSON.stringify(frames)))];
const event = (n: number | bigint, value: unknown = n) => ({ topic: "a", n, value });

/** JSON with every bit flipped. A message from the server is a list of frames. */
const FLIPPED = {
  decode: (data) => JSON.parse(new TextDecoder().decode(flip(data as Uint8Array))),
  encode: (frame) => flip(bytesOf(JSON.stringify(frame))),
} satisfies Codec;

async function start(t: TestContext, codec: Codec, own?: Record<string, unknown>) {
  const raw = await servers.raw(t);
  const client = await open(t, connect, { url: raw.url, protocol, codec });
  const tape = new Tape(client.subscribe("a", { values: own }));
  await received(raw, 1);
  return { raw, client, tape };
}

test("a codec translates both ways, and the description resumes across a cut", async (t) => {
  const { raw, tape } = await start(t, FLIPPED, { depth: 5 });
  await send(raw, 0, [flipped([event(1), event(2)]), flipped([])]);
  await tape.take(2, "event");
  await raw.do((s) => s.sockets[0]!.terminate());
  assert.deepEqual(await received(raw, 2), [
    flipped({ watch: "a", depth: 5 }),
    flipped({ watch: "a", after: 2, depth: 5 }),
  ]);
  await send(raw, 1, [flipped([event(3)])]);
  await tape.take(3, "event");
  assert.deepEqual(story(tape), [1, 2, 3]);
});

const circle: { next?: object } = {};
circle.next = circle;

const FAILURES: [what: string, decode: () => unknown, words: RegExp][] = [
  ["throws", () => assert.fail("a bad checksum"), /a bad checksum/],
  ["returns no array", () => event(2), /must return an array/],
  ["is async", () => Promise.reject(new Error("later")), /cannot be async/],
  ["returns a circular frame", () => [event(2, circle)], /circular/],
  ["returns a frame with a function", () => [event(2, () => 2)], /holds a function/],
];

for (const [what, fail, words] of FAILURES) {
  test(`a decode that ${what} costs that message alone, with a gap`, async (t) => {
    const decode = (data: unknown) => (data === "2" ? (fail() as never) : [event(Number(data))]);
    const { raw, client, tape } = await start(t, { decode });
    await send(raw, 0, ["1", "2", "3"]);
    await tape.take(2, "event");
    assert.deepEqual(story(tape), [1, "gap: unreadable", 3]);
    assert.deepEqual(
      client.problems.map(({ code }) => code),
      ["bad-frame"],
    );
    assert.match(client.problems[0]!.message, words);
    assert.equal((await requests(raw, 1)).length, 1);
  });
}

test("an encode that throws costs that frame alone", async (t) => {
  const encode = (frame: unknown) =>
    (frame as { to?: string }).to === "bad" ? assert.fail("cannot say it") : FLIPPED.encode(frame);
  const { raw, client } = await start(t, { ...FLIPPED, encode });
  await assert.rejects(client.write("a", "bad"), {
    name: "RestitchError",
    message: /cannot say it/,
  });
  await client.write("a", "good");
  assert.deepEqual((await received(raw, 2))[1], flipped({ set: "a", to: "good" }));
  assert.equal((await requests(raw, 1)).length, 1);
});

test("without encode, frames are sent as JSON text", async (t) => {
  const { raw } = await start(t, { decode: FLIPPED.decode });
  assert.deepEqual(await received(raw, 1), ['{"watch":"a"}']);
});

test("bytes, maps and large numbers cross a codec whole", async (t) => {
  const LARGE = 2n ** 63n + 1n;
  const encoded: unknown[] = [];
  const { raw, client, tape } = await start(t, {
    decode: (data) => [event(LARGE, new Map([[1, data]]))],
    encode: (frame) => String(encoded.push(frame)),
  });
  await send(raw, 0, [[0, 255, 7]]);
  assert.deepEqual(await values(tape, 1), [{ 1: { $bytes: "AP8H" } }]);
  assert.equal(tape.of("event")[0]!.cursor, String(LARGE));

  await client.write("a", { key: Buffer.from([1, 2]), text: "90071992547409931" });
  await received(raw, 2);
  await raw.do((s) => s.sockets[0]!.terminate());
  await received(raw, 3);
  assert.deepEqual(encoded.slice(1), [
    { set: "a", to: { key: Uint8Array.of(1, 2), text: "90071992547409931" } },
    { watch: "a", after: LARGE },
  ]);
});

test("a codec of the wrong shape is refused by connect", async (t) => {
  const { url } = await servers.raw(t);
  const wrong: [field: string, codec: unknown][] = [
    ["codec", FLIPPED.decode],
    ["codec.decode", { encode: FLIPPED.encode }],
    ["codec.encode", { ...FLIPPED, encode: "cbor" }],
  ];
  for (const [field, codec] of wrong) {
    const options = { url, protocol, codec: codec as Codec };
    await assert.rejects(open(t, connect, options), { code: "invalid-argument", field });
  }
});
