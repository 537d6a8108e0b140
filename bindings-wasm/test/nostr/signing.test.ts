import assert from "node:assert/strict";
import { connect } from "restitch/nostr";
import { Author, signedEvents } from "../../../testkit/servers/nostr/events.ts";
import type { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import { eventually, NOTES, Recorder, severalRetries, suite, test } from "./world.ts";

const [alice, bob] = [new Author("alice"), new Author("bob")];

/** For a relay that serves everything without an answer. */
async function offerChallenge(relay: ScriptedRelay): Promise<void> {
  await eventually(() => relay.openConnections > 0);
  relay.sendRaw('["AUTH","a challenge"]');
}

const keysShown = (relay: ScriptedRelay): string[] =>
  relay.log.frames
    .map(({ text }) => JSON.parse(text))
    .flatMap(([type, event]) => (type === "AUTH" ? [event.pubkey] : []));

suite("auth", () => {
  test("by default, only a relay that demands AUTH learns the key", async (world) => {
    const { relay: offering } = await world.relay();
    const { relay: demanding } = await world.relay({ auth: "closed" });
    const events = signedEvents(2);
    demanding.publish(events);
    const { seen } = await world.follow([offering.url, demanding.url], { signer: alice });
    await seen.hasExactly(events);
    await offerChallenge(offering);
    await severalRetries();
    assert.deepEqual(keysShown(offering), []);
    assert.deepEqual(demanding.log.authenticated, [alice.pubkey]);
  });

  test("a function of the relay chooses for each one", async (world) => {
    const { relay: own } = await world.relay();
    const { relay: foreign } = await world.relay({ auth: "closed" });
    const auth = async (relay: string) => (relay === own.url ? "eager" : "never");
    const client = await world.client([own.url, foreign.url], { signer: alice, auth });
    new Recorder(client.subscribe(NOTES));
    await offerChallenge(own);
    await eventually(() => keysShown(own).length > 0 && foreign.log.requests.length > 0);
    await severalRetries();
    assert.deepEqual([keysShown(own), keysShown(foreign)], [[alice.pubkey], []]);
  });

  test("anything but a policy or a function is refused", async (world) => {
    const relays = (await world.relay()).relay.url;
    for (const auth of [true, "always", 1] as never[]) {
      await assert.rejects(connect({ relays, auth }), { code: "invalid-argument", field: "auth" });
    }
  });
});

suite("setSigner", () => {
  test("a signer can be added, replaced and removed", async (world) => {
    const { client } = await world.live();
    for (const author of [alice, bob]) {
      client.setSigner(author);
      assert.equal((await client.publish({ kind: 7 })).event.pubkey, author.pubkey);
    }
    client.setSigner(undefined);
    await assert.rejects(client.publish({ kind: 7 }), { code: "invalid-argument" });
  });

  test("a signer that comes late answers the relay's challenge", async (world) => {
    const { relay } = await world.relay({ auth: "park" });
    const events = signedEvents(2);
    relay.publish(events);
    const client = await world.client(relay.url);
    const seen = new Recorder(client.subscribe(NOTES));
    await eventually(() => relay.log.requests.length > 0);
    client.setSigner(alice);
    await seen.hasExactly(events);
    assert.deepEqual(relay.log.authenticated, [alice.pubkey]);
  });

  test("a wrong signer is refused, and the one before stays", async (world) => {
    const { client } = await world.live({}, { signer: alice });
    assert.throws(() => client.setSigner({} as never), {
      code: "invalid-argument",
      field: "signer",
    });
    assert.equal((await client.publish({ kind: 7 })).event.pubkey, alice.pubkey);
  });
});
