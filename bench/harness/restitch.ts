// restitch as a contender, with every option at its default.
import * as jetstream from "restitch/jetstream";
import * as nostr from "restitch/nostr";
import type { JetstreamReader, NostrFollower, ProfileLoader } from "./contenders.ts";

export const follow: NostrFollower = async (url, onEvent) => {
  const client = await nostr.connect({ relays: url });
  for await (const item of client.subscribe({ kinds: [1] })) {
    if (item.type === "event") onEvent(item.event.id);
  }
};

const recordOf = (event: object) => (event as { commit: { record: unknown } }).commit.record;

export const read: JetstreamReader = async ({ url, startUs, handle }) => {
  const client = await jetstream.connect({ urls: url });
  for await (const item of client.subscribe({ cursor: startUs })) {
    if (item.type === "event" && !handle(recordOf(item.event))) break;
  }
  await client.close();
};

export const profiles: ProfileLoader = async (url) => {
  const client = await nostr.connect({ relays: url });
  await client.connected();
  return async (pubkey) =>
    (await client.query({ kinds: [0], authors: [pubkey] })).events[0]?.pubkey;
};
