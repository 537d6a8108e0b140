// What only a browser does to an event stream: CORS, cookies, hidden redirects and reading ahead.

import assert from "node:assert/strict";
import { after, test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { RawServer } from "../store/support/raw-server.ts";
import type {} from "./pages/custom.ts";
import { newTab, startChromium, until } from "./support/chromium.ts";
import { serveScript } from "./support/site.ts";

const browser = await startChromium();
const site = await serveScript(new URL("pages/custom.ts", import.meta.url));
const page = await newTab(browser);
await page.goto(site.url);
after(() => browser.close().then(site.close));

/** A server on another origin, whose CORS allows the page and these headers. */
async function serve(t: TestContext, allowed: string, answer: RawServer["answer"]) {
  const raw = await RawServer.start();
  t.after(() => raw.close());
  raw.answer = (response, request) => {
    response.setHeader("access-control-allow-origin", site.url);
    response.setHeader("access-control-allow-credentials", "true");
    response.setHeader("access-control-allow-headers", allowed);
    const isPreflight = request.headers["access-control-request-method"];
    return isPreflight ? response.writeHead(204).end() : answer(response, request);
  };
  return raw;
}

/** The first event after the cursor `é`, or the first problem. */
const firstNews = (options: { url: string; [option: string]: unknown }) =>
  page.evaluate(async (options) => {
    const { promise, resolve } = Promise.withResolvers<unknown>();
    const onError = (error: Error) => resolve(error.message);
    const client = await connectCustom({ ...options, protocol: sse(), onError });
    void client
      .subscribe(undefined, { cursor: "é" })
      .run((item) => item.type === "event" && resolve(item.event));
    return promise.finally(() => client.close());
  }, options);

test("headers and the cursor cross origins and a redirect, and cookies only on request", async (t) => {
  const raw = await serve(t, "last-event-id, authorization", (response, { url, headers }) => {
    if (url === "/") return response.writeHead(307, { location: "/moved" }).end();
    const seen = [headers["last-event-id"], headers.authorization, headers.cookie ?? "none"];
    return raw.beginStream(response).write(`data: ${seen.join(", ")}\n\n`);
  });
  await page.evaluate(() => (document.cookie = "session=1"));
  const options = { url: raw.httpUrl, headers: { Authorization: "Bearer t" } };
  assert.equal(await firstNews(options), "é, Bearer t, none");
  assert.equal(await firstNews({ ...options, withCredentials: true }), "é, Bearer t, session=1");
});

test("a server whose CORS lacks Last-Event-ID is reported with that advice", async (t) => {
  const raw = await serve(t, "authorization", (response) => raw.beginStream(response));
  assert.match(String(await firstNews({ url: raw.httpUrl })), /CORS allows .*Last-Event-ID/);
});

for (const cacheControl of ["no-store", "no-cache"]) {
  test(`with ${cacheControl}, a page that does not read stops the download and loses nothing`, async (t) => {
    const [COUNT, DATA] = [1200, "x".repeat(1 << 16)];
    const raw = await serve(t, "last-event-id", (response, { headers }) => {
      const first = Number(headers["last-event-id"] ?? 0) + 1;
      raw.beginStream(response, { "cache-control": cacheControl });
      return raw.pour(response, [first, COUNT], (id) => `id:${id}\ndata:${DATA}\n\n`);
    });
    const subscription = await page.evaluateHandle(async (url) => {
      const options = { url, protocol: sse(), buffer: { maxItems: 16 }, onError() {} };
      return (await connectCustom(options)).subscribe();
    }, raw.httpUrl);
    await until(async () => {
      const before = raw.poured;
      await sleep(1000);
      return before > 0 && raw.poured === before;
    });
    assert.ok(raw.poured < COUNT);

    const seen = await subscription.evaluate(async (items, count) => {
      const cursors = [];
      for await (const item of items) {
        if (item.type === "caughtUp") continue;
        if (cursors.push(item.type === "gap" ? item.reason : Number(item.cursor)) === count) break;
      }
      return cursors;
    }, COUNT);
    assert.deepEqual(
      seen,
      Array.from({ length: COUNT }, (_, at) => at + 1),
    );
    if (cacheControl === "no-store") assert.equal(raw.requests.length, 1);
  });
}

test("a codec gets a browser's binary messages as bytes", async (t) => {
  const raw = await serve(t, "", () => {});
  void raw.send(0, [[1, 2, 255]]);
  const event = await page.evaluate(async (url) => {
    const codec = { decode: (data: unknown) => [{ bytes: [...(data as Uint8Array)] }] };
    const client = await connectCustom({ url, protocol: { event: { data: "bytes" } }, codec });
    for await (const item of client.subscribe()) {
      if (item.type === "event") return client.close().then(() => item.event);
    }
    return undefined;
  }, raw.url);
  assert.deepEqual(event, [1, 2, 255]);
});
