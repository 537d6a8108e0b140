import assert from "node:assert/strict";
import type { DialTarget } from "restitch";
import { eventually, severalRetries, suite, test } from "./world.ts";

const transport = ({ url }: DialTarget) => new WebSocket(url);

suite("with a transport", () => {
  test("no request for NIP-11 goes around it", async (world) => {
    const { relay } = await world.relay({ info: {} });
    await world.follow(relay.url, { transport });
    await severalRetries();
    assert.equal(relay.log.infoRequests, 0);
  });

  test("NIP-11 is fetched if the app asks for that", async (world) => {
    const { relay } = await world.relay({ info: {} });
    await world.follow(relay.url, { transport, limits: { fetch: true } });
    await eventually(() => relay.log.infoRequests > 0);
    assert.equal(relay.log.infoRequests, 1);
  });
});
