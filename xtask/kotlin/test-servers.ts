// The test kit's servers, for the Kotlin tests. Each input line is `[command, ...arguments]` and gets
// one line of JSON. The end of input ends it.
import { createInterface } from "node:readline";
import { type DoorOptions, startDoor } from "../../bindings-uniffi/test-servers/door.ts";
import { startFeed } from "../../bindings-uniffi/test-servers/feed.ts";
import { ScriptedJetstream } from "../../testkit/servers/jetstream/server.ts";
import { dictionaryOf } from "../../testkit/servers/jetstream/zstd.ts";
import { signedEvent, signedEvents } from "../../testkit/servers/nostr/events.ts";
import { BUZZ, ScriptedRelay } from "../../testkit/servers/nostr/relay.ts";
import { PlantServer } from "../../testkit/servers/plant/server.ts";

type Server = ScriptedRelay | ScriptedJetstream | PlantServer;

const STARTERS = {
  relay: () => ScriptedRelay.start(),
  private: () => ScriptedRelay.start({ auth: "closed" }),
  refusing: () => ScriptedRelay.start({ intercept: () => ({ closed: "blocked: members only" }) }),
  punctual: () => ScriptedRelay.start({ maxDriftSeconds: 900 }),
  buzz: () => ScriptedRelay.start(BUZZ),
  jetstream: () => ScriptedJetstream.start(),
  compressing: () => ScriptedJetstream.start({ dictionary: dictionaryOf("v1", 100_001) }),
  plant: () => PlantServer.start({ forbid: (topic) => topic === "secret" }),
  lossyPlant: () => PlantServer.start({ dropLive: ({ value }) => value === 1 }),
};

const servers = new Map<string, Server>();
const doors = new Map<string, Awaited<ReturnType<typeof startDoor>>>();
const feeds = new Map<string, Awaited<ReturnType<typeof startFeed>>>();
const at = (url: string) => servers.get(url) as Server;

const COMMANDS = {
  async start(kind: keyof typeof STARTERS): Promise<string> {
    const server = await STARTERS[kind]();
    servers.set(server.url, server);
    return server.url;
  },

  /** Each event carries its index where the scenarios' do. */
  publish(url: string, first: number, count: number): void {
    const server = at(url);
    if (server instanceof ScriptedJetstream) server.events.generate(count);
    else if (server instanceof ScriptedRelay) {
      server.publish(signedEvents(count, (index) => ({ content: String(first + index) })));
    } else for (let index = 0; index < count; index++) server.publish("line", first + index);
  },

  async startDoor(options: DoorOptions): Promise<string> {
    const door = await startDoor(options);
    doors.set(door.url, door);
    return door.url;
  },

  async startFeed(): Promise<string> {
    const feed = await startFeed();
    feeds.set(feed.url, feed);
    return feed.url;
  },

  dictionary: (url: string) => [
    ...new Int8Array((at(url) as ScriptedJetstream).options.dictionary!),
  ],
  isCompressed: (url: string) => !!(at(url) as ScriptedJetstream).requests.at(-1)?.dictionary,
  seen: (url: string) => feeds.get(url)?.seen,
  visits: (url: string) => doors.get(url)?.visits,
  publishLarge(url: string, length: number): void {
    (at(url) as ScriptedRelay).publish(signedEvent({ content: "x".repeat(length) }));
  },
  publishInRoom(url: string, content: string): void {
    (at(url) as ScriptedRelay).publish(signedEvent({ kind: 9, tags: [["h", "lobby"]], content }));
  },
  sign: signedEvent,
  restart: (url: string) => at(url).restart(1006),
  sendText: (url: string, text: string) => at(url).sendRaw(text),
  sendBinary: (url: string) => at(url).sendRaw(Uint8Array.of(1, 2, 3)),
  connections: (url: string) => at(url).connections,
  openConnections: (url: string) => at(url).openConnections,
  subscriptions: (url: string) => (at(url) as ScriptedRelay).subscriptions.length,
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = JSON.parse(line) as [keyof typeof COMMANDS, ...unknown[]];
  const command = COMMANDS[name] as (...args: unknown[]) => unknown;
  console.log(JSON.stringify((await command(...args)) ?? null));
}
await Promise.all(
  [...servers.values(), ...doors.values(), ...feeds.values()].map((server) => server.close()),
);
