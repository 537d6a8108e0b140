import assert from "node:assert/strict";
import { finalizeEvent, generateSecretKey, verifyEvent } from "nostr-tools/pure";
import { nowSeconds } from "../../../testkit/servers/nostr/events.ts";
import { test } from "./world.ts";

const cutNote = (content: string, tags: string[][] = []) =>
  finalizeEvent({ kind: 1, created_at: nowSeconds(), tags, content }, generateSecretKey());

test("a note that nostr-tools signed with half an emoji in it is delivered unchanged", async (world) => {
  const { relay } = await world.relay();
  const stored = cutNote("cut here \ud83d");
  relay.publish(stored);
  const { seen } = await world.follow(relay.url);
  const live = [cutNote("\ude00 cut before"), cutNote("😀", [["t", "\ud83d"]])];
  relay.publish(live);
  await seen.hasExactly([stored, ...live]);
  assert.equal(seen.events[0]!.event.content, stored.content);
  assert.ok(seen.events.every(({ event }) => verifyEvent(event)));
});
