// Four other Nostr libraries on top of `webSocketOver`, against a real relay.

import assert from "node:assert/strict";
import { test } from "node:test";
import { connect } from "restitch/nostr";
import { webSocketOver } from "restitch/nostr/websocket";
import { FaultProxy } from "../../testkit/net/fault-proxy.ts";
import { waitFor } from "../../testkit/net/wait-for.ts";
import { nowSeconds, signedEvent, signedEvents } from "../../testkit/servers/nostr/events.ts";
import { startRustNostr } from "../../testkit/servers/real/rust-nostr.ts";
import { load } from "../harness/contenders.ts";

// NDK goes last, since it replaces the global class.
for (const library of ["nostr-tools", "applesauce", "rx-nostr", "ndk"]) {
  test(`${library} gets 700 missed events behind a cap of 500, and publishes`, async (t) => {
    const relay = await startRustNostr({ cap: 500 });
    const proxy = await FaultProxy.start(relay.url);
    const client = await connect({ onError: () => {} });
    t.after(() => client.close().then(() => Promise.all([proxy.close(), relay.stop()])));
    const start = nowSeconds() - 300;
    const old = signedEvents(30, (at) => ({ created_at: start - at }));
    await relay.publish(old);

    const [got, gaps] = [[], []];
    const Socket = webSocketOver(client, { onGap: (gap) => gaps.push(gap) });
    const { adopt } = await load(library);
    const publish = await adopt(Socket, proxy.url, { kinds: [1], limit: 20 }, (id) => got.push(id));
    await waitFor(() => got.length >= 20, 60_000);
    proxy.refuse();
    proxy.cut();
    const missed = signedEvents(700, (at) => ({ created_at: start + 1 + Math.floor(at / 3) }));
    await relay.publish(missed);
    proxy.refuse(false);
    await waitFor(() => got.length >= 720, 90_000);

    assert.equal(await publish(signedEvent({ kind: 7 })), true);
    assert.deepEqual(got.sort(), [...old.slice(0, 20), ...missed].map(({ id }) => id).sort());
    assert.deepEqual(gaps, []);
  });
}
