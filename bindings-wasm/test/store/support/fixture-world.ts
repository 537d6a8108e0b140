// The servers that the stored fixtures were written against, under the names that they recorded.
import type { TestContext } from "node:test";
import type { DialTarget, Store } from "restitch";
import * as custom from "restitch/custom";
import * as jetstream from "restitch/jetstream";
import * as nostr from "restitch/nostr";
import { ScriptedJetstream } from "../../../../testkit/servers/jetstream/server.ts";
import { signedEvent } from "../../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../../testkit/servers/nostr/relay.ts";
import { PlantServer } from "../../../../testkit/servers/plant/server.ts";
import { PLANT } from "../../custom/setup.ts";
import { open, range } from "./harness.ts";

/** Unix seconds, shortly before the fixtures were written. */
const WRITTEN = 1_798_260_000;
export const NOTES = { kinds: [0, 1] };

export const note = (index: number) =>
  signedEvent({ content: String(index), created_at: WRITTEN + index });
export const profile = (version: number) =>
  signedEvent({ kind: 0, content: `profile ${version}`, created_at: WRITTEN + version });

const dialling = (server: { url: string }) => (target: DialTarget) =>
  new WebSocket(server.url + new URL(target.url).search);

/** Each server holds events 0 to `count - 1`. */
export async function fixtureWorld(t: TestContext, store: Store, count: number) {
  const [relay, firehose, plant] = await Promise.all([
    ScriptedRelay.start(),
    ScriptedJetstream.start({ wire: "v1" }),
    PlantServer.start(),
  ]);
  relay.publish(range(0, count).map(note));
  firehose.events.generate(count, { startUs: WRITTEN * 1e6, stepUs: 1e6 });
  for (const value of range(0, count)) plant.publish("line", value);

  const clients = {
    nostr: await open(t, nostr.connect, {
      relays: "wss://relay.example",
      limits: { fetch: false },
      transport: dialling(relay),
      store,
    }),
    jetstream: await open(t, jetstream.connect, {
      urls: "wss://jetstream.example",
      transport: dialling(firehose),
      store,
    }),
    custom: await open(t, custom.connect, {
      url: "wss://plant.example",
      protocol: PLANT,
      transport: dialling(plant),
      store,
    }),
  };
  t.after(() => Promise.all([relay, firehose, plant].map((server) => server.close())));
  return { relay, plant, ...clients };
}
