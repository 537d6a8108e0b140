// Routed feeds, small reads and counts, on real relays.

import assert from "node:assert/strict";
import { connect } from "restitch/nostr";
import { NOTES, routesFor } from "../../../examples/client/page/routes.ts";
import { Author, nowSeconds } from "../../../testkit/servers/nostr/events.ts";
import { startRustNostr } from "../../../testkit/servers/real/rust-nostr.ts";
import { read } from "../docs/pages.ts";
import { idsOf, outage, Recorder, suite, test } from "./world.ts";

const [a, b, c] = ["a", "b", "c"].map((name) => new Author(name));

/** Newest first. */
const past = (author: Author, count: number) =>
  Array.from({ length: count }, (_, at) =>
    author.sign({ created_at: nowSeconds() - 2000 - 10 * at }),
  );

suite("routes", () => {
  test("the manual's recipe is the example's, and is short", async () => {
    const recipe = read("examples/client/page/routes.ts");
    assert.ok(read("docs/nostr-client.md").includes(recipe));
    assert.ok(recipe.split("\n").filter((line) => line.trim()).length < 16);
  });

  test("a feed has exactly its notes through a cut and a follow on a new relay", async (world) => {
    const stages = [];
    for (let at = 0; at < 3; at++) stages.push(await world.realRelay(startRustNostr()));
    const notes = [a, b, c].map((author) => past(author, 30));
    const list = (author: Author, at: number) =>
      author.sign({
        kind: 10002,
        tags: [
          ["r", stages[at].proxy.url],
          ["r", "not a relay"],
        ],
      });
    await stages[0].relay.publish([a, b, c].map(list));
    for (const { relay } of stages) await relay.publish(notes.flat());

    const client = await world.client(stages[0].proxy.url);
    const feed = client.subscribe(NOTES, { relays: await routesFor(client, [a.pubkey, b.pubkey]) });
    const seen = new Recorder(feed);
    const expected = [...notes[0].slice(0, 20), ...notes[1].slice(0, 20)];
    await seen.hasExactly(expected);

    const post = async (followed: number) => {
      const live = [a, b, c].map((author) => author.sign());
      for (const [at, { relay }] of stages.entries()) await relay.publish(live[at]);
      // This relay is not asked for that author.
      await stages[0].relay.publish(b.sign());
      expected.push(...live.slice(0, followed));
      return live;
    };
    let unfollowed;
    await outage(stages[1].proxy, async () => (unfollowed = (await post(2))[2]));
    await seen.hasExactly(expected);
    feed.update(NOTES, { relays: await routesFor(client, [a.pubkey, b.pubkey, c.pubkey]) });
    expected.push(unfollowed, ...notes[2].slice(0, 19));
    await seen.hasExactly(expected);
    await post(3);
    await seen.hasExactly(expected);
    assert.ok(world.errors.some(({ message }) => message.includes("not a relay")));
  });

  test("a query says where each event was, and which relays it missed", async (world) => {
    const [one, two, down] = [await world.relay(), await world.relay(), await world.relay()];
    const [shared, single] = past(a, 2);
    one.relay.publish([shared, single]);
    two.relay.publish(shared);
    down.proxy.refuse();
    const client = await world.client(undefined);
    const relays = [one.proxy.url, two.proxy.url, down.proxy.url];
    const { events, seenOn, unreachable, complete } = await client.query(NOTES, { relays });
    assert.deepEqual(
      [idsOf(events), unreachable, complete],
      [[shared.id, single.id], [relays[2]], false],
    );
    assert.deepEqual(
      [seenOn[shared.id].sort(), seenOn[single.id]],
      [relays.slice(0, 2).sort(), [relays[0]]],
    );
    await assert.rejects(client.query(NOTES, { relays: [relays[2]] }), { code: "not-connected" });
  });

  test("200 profile queries at once take a few REQs", async (world) => {
    const { relay, proxy } = await world.relay({ subscriptionLimit: { max: 20, reply: "CLOSED" } });
    const profiles = Array.from({ length: 200 }, (_, at) => new Author(`${at}`).sign({ kind: 0 }));
    relay.publish(profiles);
    const client = await world.client(proxy.url);
    const pages = await Promise.all(
      profiles.map(({ pubkey }) => client.query({ kinds: [0], authors: [pubkey] })),
    );
    assert.deepEqual(
      pages.map(({ events }) => idsOf(events)),
      profiles.map(({ id }) => [id]),
    );
    assert.ok(relay.log.requests.length <= 20, `${relay.log.requests.length} REQs`);
  });

  test("a count has each relay's answer", async (world) => {
    const [real, lacking] = [await world.realRelay(startRustNostr()), await world.relay()];
    await real.relay.publish(past(a, 7));
    const client = await world.client([real.proxy.url, lacking.proxy.url]);
    const { count, relays } = await client.count({ kinds: [1] });
    assert.deepEqual([count, relays.map(({ status }) => status)], [7, ["counted", "unsupported"]]);
  });

  test("a URL is normalised as the status spells it, and a wrong route is named", async () => {
    const client = await connect();
    try {
      assert.equal(client.normalizeUrl(" WSS://Relay.Example:443/ "), "wss://relay.example");
      assert.throws(() => client.normalizeUrl("ftp://relay.example"), { code: "invalid-argument" });
      const relays = { "wss://relay.example": { authors: ["npub"] } };
      assert.throws(() => client.subscribe(NOTES, { relays }), {
        message: /relay\.example.*authors/,
      });
    } finally {
      await client.close();
    }
  });
});
