// What a page is told of its servers, where the browser's own sockets hide more than Node's.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { after, test } from "node:test";
import type { CustomOptions } from "restitch/custom";
import { WebSocketServer } from "ws";
import { listen } from "../../../testkit/net/listen.ts";
import { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import type {} from "./pages/diagnosis.ts";
import { newTab, PATIENCE_MS, startChromium } from "./support/chromium.ts";
import { serveScript } from "./support/site.ts";

const browser = await startChromium();
const site = await serveScript(new URL("pages/diagnosis.ts", import.meta.url));
const page = await newTab(browser);
await page.goto(site.url);
after(() => browser.close().then(site.close));

test("a page's status tells a dead, a silent and a refusing relay and an open prompt apart", async (t) => {
  const [dead, ...others] = await Promise.all([
    ScriptedRelay.start(),
    ScriptedRelay.start({ intercept: () => "ignore" }),
    ScriptedRelay.start({ intercept: () => ({ closed: "blocked: not for you" }) }),
    ScriptedRelay.start({ auth: "closed" }),
  ]);
  t.after(() => Promise.all(others.map((relay) => relay.close())));
  await dead.close();
  const expected = [
    "connecting dial connection-lost",
    "subscribing answer",
    "failed refused",
    "subscribing auth",
  ];
  const told = await page.evaluate(
    async (relays, expected, patienceMs) => {
      const signer = { signEvent: () => new Promise<never>(() => {}) };
      const client = await connectNostr({ relays, signer, onError() {} });
      const sub = client.subscribe({ kinds: [1] });
      sub.run(() => {}).catch(() => {});
      let told: string[] = [];
      await new Promise((resolve) => {
        setTimeout(resolve, patienceMs);
        sub.status.subscribe(({ servers }) => {
          if (String(told) === String(expected)) return;
          told = servers.map((it) =>
            [it.phase, it.waitingFor, it.lastError?.code].filter(Boolean).join(" "),
          );
          if (String(told) === String(expected)) resolve(undefined);
        });
      });
      const last = told;
      await client.close();
      return last;
    },
    [dead, ...others].map(({ url }) => url),
    expected,
    PATIENCE_MS,
  );
  assert.deepEqual(told, expected);
});

const HELLO = {
  hello: { send: { login: "{login}" }, reply: { ok: true } },
  event: {},
  error: { when: { error: true } },
};
/** Only an event stream can have a header in a browser. Options without a protocol get that one. */
const TOKENS: Record<string, (host: string) => Partial<CustomOptions> & { url: string }> = {
  "the URL": (host) => ({
    url: `ws://${host}/?access=secret-token`,
    protocol: HELLO,
    values: { login: "guest" },
  }),
  "a header": (host) => ({
    url: `http://${host}`,
    headers: { Authorization: "Bearer secret-token" },
  }),
  "a hello frame": (host) => ({
    url: `ws://${host}`,
    protocol: HELLO,
    values: { login: "secret-token" },
  }),
};

for (const [place, options] of Object.entries(TOKENS)) {
  test(`a page's token in ${place} is in no log entry, status or error, though the server quotes it`, async (t) => {
    let quote = "";
    const server = createServer(({ method, headers }, response) => {
      const cors = {
        "access-control-allow-origin": "*",
        "access-control-allow-headers": "authorization, *",
      };
      if (method === "OPTIONS") return void response.writeHead(204, cors).end();
      response.writeHead(500, cors).end((quote = `bad ${headers.authorization}`));
    });
    new WebSocketServer({ server }).on("connection", (socket, { url }) =>
      socket.once("message", (hello) =>
        socket.send((quote = JSON.stringify({ error: true, quote: `${url} ${hello}` }))),
      ),
    );
    t.after(() => server.close().closeAllConnections());
    const seen = await page.evaluate(
      async (options) => {
        const seen: unknown[] = [];
        const note = (it: unknown) => void seen.push(it, String(it));
        const retry = { maxAttempts: 2, initialDelayMs: 10 };
        const client = await connectCustom({
          protocol: sse(),
          retry,
          log: note,
          onError: note,
          ...options,
        });
        const sub = client.subscribe();
        await sub.run(() => {}).catch(note);
        seen.push(client.status.get(), sub.status.get());
        await client.close();
        return JSON.stringify(seen);
      },
      options(`127.0.0.1:${await listen(server)}`),
    );
    assert.match(quote, /secret-token/);
    assert.match(seen, /"type":"dial".*"phase":"failed"/);
    assert.doesNotMatch(seen, /secret/);
  });
}
