// The client's tests against khatru mean something only while it has these habits.
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { BareClient } from "../../net/bare-client.ts";
import { nowSeconds, sha256Hex, signedEvent, signedEvents } from "../nostr/events.ts";
import { KHATRU_STORES, type KhatruStore, startKhatru } from "./khatru.ts";

async function connected(t: TestContext, store: KhatruStore) {
  const relay = await startKhatru(store);
  t.after(() => relay.stop());
  const client = await BareClient.open(relay.url);
  let requests = 0;
  /** The frames before EOSE. */
  async function ask(filter: object): Promise<unknown[][]> {
    client.send(["REQ", `r${requests++}`, filter]);
    const frames: unknown[][] = [];
    for (let frame; (frame = await client.next(30_000))[0] !== "EOSE";) frames.push(frame);
    return frames;
  }
  return { relay, client, ask };
}

const PAGE_LENGTHS = { sqlite: [100, 100, 100], badger: [250, 260, 250] };

for (const store of KHATRU_STORES) {
  test(`khatru on ${store} caps pages silently, and has no NIP-77`, async (t) => {
    const { relay, client, ask } = await connected(t, store);
    await relay.publish(signedEvents(260, (i) => ({ created_at: nowSeconds() - i })));
    const lengths = [];
    for (const limit of [undefined, 1000, 1001]) lengths.push((await ask({ limit })).length);
    assert.deepEqual(lengths, PAGE_LENGTHS[store]);
    client.send(["NEG-OPEN", "n", {}, "6100000200"]);
    assert.equal((await client.next())[0], "NOTICE");
  });
}

test("khatru on sqlite answers 501 authors with NOTICE and EOSE, and stays live", async (t) => {
  const { relay, client, ask } = await connected(t, "sqlite");
  const [stored, live] = [signedEvent(), signedEvent()];
  await relay.publish(stored);
  const authors = [stored.pubkey, ...Array.from({ length: 500 }, (_, i) => sha256Hex(String(i)))];
  assert.deepEqual(await ask({ authors }), [["NOTICE", "too many authors"]]);
  await relay.publish(live);
  assert.deepEqual(await client.next(), ["EVENT", "r0", live]);
});

test("khatru on sqlite matches stored tags by substring", async (t) => {
  const { relay, ask } = await connected(t, "sqlite");
  const other = signedEvent({ tags: [["t", "trustless"]] });
  await relay.publish(other);
  assert.deepEqual(await ask({ "#t": ["rust"] }), [["EVENT", "r0", other]]);
});
