/* eslint @typescript-eslint/no-require-imports: off -- CommonJS is what is tested */
const { expect, jest: mocks, test } = require("@jest/globals");
const { RestitchError } = require("restitch");
const { connect } = require("restitch/nostr");

mocks.setTimeout(60_000);

async function firstNote(options) {
  const client = await connect({ relays: process.env.RELAY, ...options });
  try {
    for await (const item of client.subscribe({ kinds: [1] })) {
      if (item.type === "event") return item.event.content;
    }
  } finally {
    await client.close();
  }
}

class FakeSocket {
  readyState = 1;
  send(text) {
    const [type, id] = JSON.parse(text);
    if (type !== "REQ") return;
    for (const frame of [
      ["EVENT", id, JSON.parse(process.env.EVENT)],
      ["EOSE", id],
    ]) {
      setTimeout(() => this.onmessage({ data: JSON.stringify(frame) }));
    }
  }
  close() {}
}

test("the first connect resolves under fake timers", async () => {
  mocks.useFakeTimers();
  const client = await connect({ relays: process.env.RELAY, WebSocket: FakeSocket });
  mocks.useRealTimers();
  expect(client.stats().events).toBe(0);
  await client.close();
});

test("a relay delivers an event", async () => {
  expect(await firstNote()).toBe(process.env.NOTE);
});

test("a fake socket delivers an event", async () => {
  expect(await firstNote({ WebSocket: FakeSocket })).toBe(process.env.NOTE);
});

test.each(["nostr", "jetstream", "custom"])("%s throws the one error class", async (entry) => {
  const error = await require(`restitch/${entry}`)
    .connect({ retry: 1 })
    .catch((thrown) => thrown);
  expect(error).toBeInstanceOf(RestitchError);
  expect(error.code).toBe("invalid-argument");
});
