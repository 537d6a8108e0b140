import assert from "node:assert/strict";
import { createServer } from "node:net";
import type { CloseInfo } from "restitch";
import Ws from "ws";
import { listen } from "../../../testkit/net/listen.ts";
import { signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { eventually, NOTES, Recorder, suite, test } from "../nostr/world.ts";

const SOCKETS = { "Node's socket": undefined, ws: Ws };
const AUTHORIZED = { credentials: () => ({ headers: { authorization: "Bearer secret" } }) };

for (const [name, WebSocket] of Object.entries(SOCKETS)) {
  suite(`a refused upgrade on ${name}`, () => {
    test("each of several dials at once is told its own status and body", async (world) => {
      const statuses = [401, 404, 500];
      const relays = await Promise.all(statuses.map(async () => (await world.relay()).relay));
      relays.forEach(
        (relay, at) => (relay.gateway = () => ({ status: statuses[at]!, body: `no ${at}` })),
      );
      const closes = new Map<string, CloseInfo>();
      const client = await world.client(
        relays.map(({ url }) => url),
        {
          WebSocket,
          credentials: ({ server, lastClose }) => (lastClose && closes.set(server, lastClose), {}),
        },
      );
      client.subscribe(NOTES);
      await eventually(() => closes.size === relays.length);
      assert.deepEqual(
        relays.map(({ url }) => closes.get(url)),
        statuses.map((status, at) => ({ code: 1006, reason: `no ${at}`, status })),
      );
    });

    test("a body that never ends does not hide the status", async (world) => {
      const server = createServer((tcp) => {
        world.defer(() => tcp.destroy());
        tcp.on("error", () => {});
        tcp.once("data", () => tcp.write("HTTP/1.1 403 Forbidden\r\ncontent-length: 99\r\n\r\nno"));
      });
      world.defer(() => server.close());
      const client = await world.client(`ws://127.0.0.1:${await listen(server)}`, { WebSocket });
      client.subscribe(NOTES);
      await eventually(() => client.status.get().lastError);
      assert.match(client.status.get().lastError!.message, /HTTP 403/);
    });

    for (const status of [429, 503]) {
      test(`${status} with Retry-After puts the next dial off for that long`, async (world) => {
        const { relay } = await world.relay();
        relay.gateway = () => ({ status, body: "", headers: { "Retry-After": "10" } });
        const before = Date.now();
        const client = await world.client(relay.url, { WebSocket, retry: undefined });
        client.subscribe(NOTES);
        await eventually(() => client.status.get().nextRetryAt);
        // Allows for the rounding of two clocks.
        assert.ok(client.status.get().nextRetryAt! >= before + 9_990);
      });
    }

    for (const status of [301, 307]) {
      test(`${status} to another origin is followed without the credentials`, async (world) => {
        const [{ relay: old }, { relay: moved }] = [await world.relay(), await world.relay()];
        const sent: unknown[] = [];
        old.gateway = (_url, { authorization }) => {
          sent.push(authorization);
          return { status, body: "", headers: { Location: `${moved.httpUrl}/new` } };
        };
        moved.gateway = (url, { authorization }) => void sent.push(url.pathname, authorization);
        const events = signedEvents(2);
        moved.publish(events);
        const client = await world.client(old.url, { WebSocket, retry: undefined, ...AUTHORIZED });
        await new Recorder(client.subscribe(NOTES)).hasExactly(events);
        assert.deepEqual(sent, ["Bearer secret", "/new", undefined]);
      });
    }

    test("a redirect within the origin keeps the credentials", async (world) => {
      const { relay } = await world.relay();
      const sent: unknown[] = [];
      relay.gateway = ({ pathname }, { authorization }) => {
        sent.push([pathname, authorization]);
        return pathname === "/"
          ? { status: 308, body: "", headers: { location: "/v2" } }
          : undefined;
      };
      await world.follow(relay.url, { WebSocket, retry: undefined, ...AUTHORIZED });
      assert.deepEqual(sent, [
        ["/", "Bearer secret"],
        ["/v2", "Bearer secret"],
      ]);
    });
  });
}
