import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import type { JetstreamItem, JetstreamOptions } from "restitch/jetstream";
import { zstd } from "restitch/zstd";
import {
  type JetstreamOptions as ServerOptions,
  ScriptedJetstream,
} from "../../../testkit/servers/jetstream/server.ts";
import { compress, dictionaryOf } from "../../../testkit/servers/jetstream/zstd.ts";
import { range, Tape } from "../store/support/harness.ts";
import { indexOf, openJetstream, WIRES } from "./setup.ts";

const [FIRST, SECOND] = [dictionaryOf("v1", 100_001), dictionaryOf("v2", 100_002)];

async function start(
  t: TestContext,
  options: Partial<ServerOptions>,
  client: Partial<JetstreamOptions> = {},
) {
  const server = await ScriptedJetstream.start({ dictionary: FIRST, ...options });
  t.after(() => server.close());
  const cursor = (Date.now() - 600_000) * 1000;
  server.events.generate(20, { startUs: cursor });
  const errors: string[] = [];
  const follow = async (more: Partial<JetstreamOptions>) =>
    new Tape<JetstreamItem>((await openJetstream(t, server, more)).subscribe({ cursor }));
  const tape = await follow({
    compression: zstd({ dictionary: options.wire === "v2" ? undefined : FIRST }),
    onError: ({ message }) => void errors.push(message),
    ...client,
  });
  const isCompressed = () => !!server.requests.at(-1)!.dictionary;
  const indexes = async (count: number) => (await tape.take(count, "event")).map(indexOf);
  const gaps = () => tape.items.filter((item) => item.type === "gap");
  return { server, tape, follow, errors, isCompressed, indexes, gaps };
}

for (const wire of WIRES) {
  test(`${wire}: zstd gives the same events across a cut and a changed dictionary`, async (t) => {
    const { server, tape, follow, errors, isCompressed, gaps } = await start(t, { wire });
    await tape.take(20, "event");
    await server.restart(1006);
    server.events.generate(20);
    await tape.take(40, "event");
    assert.ok(isCompressed());

    server.options.dictionary = SECOND;
    await server.restart(1001);
    server.events.generate(20);
    const events = await tape.take(60, "event");
    // Only a v2 server gives its dictionary out.
    assert.equal(isCompressed(), wire === "v2");
    assert.equal(/uses another dictionary/.test(errors.join()), wire !== "v2");
    const plain = await (await follow({})).take(60, "event");
    const essence = ({ id, raw, event, redelivered }: (typeof events)[0]) => [
      id,
      raw,
      event,
      redelivered,
    ];
    assert.deepEqual(events.map(essence), plain.map(essence));
    assert.deepEqual(gaps(), []);
  });
}

test("a dictionary that lacks its last bytes gives way to a plain stream", async (t) => {
  const compression = zstd({ dictionary: FIRST.subarray(0, -8) });
  // Without its checksum, a frame inflates to the wrong bytes.
  const repack = (packed: Buffer) => {
    const hasChecksum = (packed[4] & 4) !== 0;
    return Buffer.from(packed.subarray(0, hasChecksum ? -4 : undefined)).fill(packed[4] & ~4, 4, 5);
  };
  const { indexes, errors, gaps, isCompressed } = await start(t, { repack }, { compression });
  assert.deepEqual(await indexes(20), range(0, 20));
  assert.match(errors.join(), /the dictionary may be wrong/);
  assert.deepEqual([gaps(), isCompressed()], [[], false]);
});

const flipped = (packed: Buffer) =>
  Buffer.from(packed.map((byte, at) => (at === packed.length - 9 ? ~byte : byte)));
/** A gigabyte of spaces, in blocks of four bytes. */
function bomb(): Buffer {
  const block = (isLast: boolean) => [2 | Number(isLast), 0, 0x10, 0x20];
  const blocks = range(0, 8192).flatMap((at) => block(at === 8191));
  return Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 0x38, ...blocks]);
}

const FLAWS: Record<string, (packed: Buffer) => Buffer> = {
  "has a changed byte": flipped,
  "is cut short": (packed) => packed.subarray(0, -8),
  "inflates just past maxFrameBytes": () => compress(" ".repeat(70_000), FIRST),
  "inflates to a gigabyte": bomb,
};

for (const [flaw, spoil] of Object.entries(FLAWS)) {
  test(`a frame that ${flaw} gives one gap, and the others arrive`, async (t) => {
    const repack = (packed: Buffer, index: number) => (index === 7 ? spoil(packed) : packed);
    const before = process.memoryUsage().rss;
    const { server, indexes, gaps, isCompressed } = await start(
      t,
      { wire: "v2", repack },
      { maxFrameBytes: 65_536 },
    );
    assert.deepEqual(
      await indexes(19),
      range(0, 20).filter((at) => at !== 7),
    );
    const [gap, ...others] = gaps();
    const { time_us } = server.events.at(7);
    assert.ok(Number(gap.from) <= time_us && time_us <= Number(gap.to));
    assert.deepEqual([gap.reason, others, isCompressed()], ["unreadable", [], true]);
    assert.ok(process.memoryUsage().rss - before < 200e6);
  });
}

/** As in a browser: it offers permessage-deflate, and does not say why a dial failed. */
const blindSocket: JetstreamOptions["transport"] = ({ url }) => {
  const socket = new WebSocket(url);
  // With two requests, restitch cannot tell which response is its socket's.
  new WebSocket(url.replace(/\/[^/]*$/, "/other")).onerror = () => {};
  return socket;
};

const REFUSALS: Record<string, [Partial<ServerOptions>, Partial<JetstreamOptions>?]> = {
  "a v2 server has no dictionary": [{ wire: "v2", dictionary: undefined }],
  "a v1 server refuses it beside deflate": [{}, { transport: ({ url }) => new WebSocket(url) }],
  "it does so unseen": [{}, { transport: blindSocket }],
  "the dictionary has the right id and other content": [
    { dictionary: dictionaryOf("v2", 100_001) },
  ],
};

for (const [refusal, [options, client]] of Object.entries(REFUSALS)) {
  test(`the stream goes on without compression, and says so, when ${refusal}`, async (t) => {
    const { indexes, errors, isCompressed, gaps } = await start(t, options, client);
    assert.deepEqual(await indexes(20), range(0, 20));
    assert.deepEqual([isCompressed(), gaps()], [false, []]);
    assert.match(errors.join(), /goes on without compression/);
  });
}

for (const wire of ["v1", "v2"] as const) {
  test(`${wire}: an outage of any length does not turn compression off`, async (t) => {
    const { server, indexes, isCompressed, errors } = await start(t, { wire });
    for (const [round, downMs] of [30, 80, 150, 400].entries()) {
      await indexes(20 + round);
      await server.restart(1006, downMs);
      server.events.generate(1);
      assert.deepEqual(await indexes(21 + round), range(0, 21 + round));
      assert.ok(isCompressed(), errors.join("\n"));
    }
  });
}

test("a socket does not offer permessage-deflate", async (t) => {
  const server = await ScriptedJetstream.start();
  t.after(() => server.close());
  const offers: unknown[] = [];
  server.gateway = (_, headers) => void offers.push(headers["sec-websocket-extensions"]);
  await (await openJetstream(t, server)).subscribe().caughtUp();
  assert.deepEqual(offers, [undefined]);
});

test("a wrong compression option names its cause", async (t) => {
  const connect = (compression: unknown) =>
    openJetstream(t, { url: "ws://127.0.0.1:9" }, { compression } as never);
  await assert.rejects(connect(zstd()), {
    field: "compression.dictionary",
    message: /required on the v1/,
  });
  await assert.rejects(connect(zstd({ dictionary: Buffer.from("text") })), /not a zstd dictionary/);
  await assert.rejects(connect(zstd({ dict: FIRST } as never)), /compression.dict/);
  for (const wrong of [true, "zstd", zstd]) await assert.rejects(connect(wrong), /restitch\/zstd/);
  assert.throws(() => zstd({ dictionary: "text" as never }), /must be bytes/);
  assert.throws(() => zstd(FIRST as never), /{ dictionary }/);
});
