import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, memoryStore } from "restitch/custom";
import { sse } from "restitch/protocols";
import { Tape, until } from "../store/support/harness.ts";
import { remoteServers } from "../store/support/remote.ts";
import { bytesOf, cut, hungUp, openStream, requests, story, write } from "./raw.ts";
import { values } from "./setup.ts";

const servers = remoteServers();

test("a cut in the middle of an event resumes after the last whole one", async (t) => {
  const raw = await servers.raw(t);
  const client = await openStream(t, raw, { headers: { "X-Key": "k" } });
  const tape = new Tape(client.subscribe());
  await write(raw, 0, 'id: é€1\ndata: {"n":1}\n\nid: 2\ndata: {"n"');
  await tape.take(1, "event");
  await cut(raw, 0);
  await write(raw, 1, 'id: 2\nevent: tick\ndata: {"n":2}\n\n');

  const events = await tape.take(2, "event");
  assert.deepEqual(story(tape), [{ n: 1 }, { n: 2 }]);
  assert.deepEqual(
    events.map(({ topic, cursor }) => `${topic} ${cursor}`),
    ["message é€1", "tick 2"],
  );
  assert.deepEqual(
    (await requests(raw, 2)).map(({ headers: h }) => [h.accept, h["x-key"], h["last-event-id"]]),
    [
      ["text/event-stream", "k", undefined],
      ["text/event-stream", "k", "é€1"],
    ],
  );
});

test("a body that comes a byte at a time keeps its characters and lines", async (t) => {
  const raw = await servers.raw(t);
  const tape = new Tape((await openStream(t, raw)).subscribe());
  for (const byte of bytesOf("\ufeffdata: 🧵é\r\ndata: b\r\n\r\n: hi\rdata: 2\r\r")) {
    await write(raw, 0, [byte]);
  }
  assert.deepEqual(await values(tape, 2), ["🧵é\nb", 2]);
});

test("credentials are asked for each request, and told of a 401", async (t) => {
  const raw = await servers.raw(t);
  await raw.do((s) => {
    s.answer = (response, { headers }) =>
      headers.authorization === "Bearer secret-token-2"
        ? response.writeHead(401).end("secret-token-2 has expired")
        : s.beginStream(response).write(`id: ${s.requests.length}\ndata: ${s.requests.length}\n\n`);
  });
  const statuses: unknown[] = [];
  const client = await openStream(t, raw, {
    credentials: ({ lastClose }) => ({
      headers: { Authorization: `Bearer secret-token-${statuses.push(lastClose?.status)}` },
    }),
  });
  const tape = new Tape(client.subscribe());
  await tape.take(1, "event");
  await cut(raw, 0);
  await tape.take(2, "event");
  assert.deepEqual(story(tape), [1, 3]);
  assert.deepEqual(statuses, [undefined, undefined, 401]);
  const reported = client.problems.map(({ message }) => message).join("\n");
  assert.match(reported, /401.*has expired/);
  assert.doesNotMatch(reported, /secret-token/);
});

test("a 410 for a cursor is a gap, and then a request without it", async (t) => {
  const raw = await servers.raw(t);
  await raw.do((s) => {
    s.answer = (response, { headers }) =>
      headers["last-event-id"]
        ? response.writeHead(410).end()
        : s.beginStream(response).write("id: 9\ndata: 9\n\n");
  });
  const tape = new Tape((await openStream(t, raw)).subscribe(undefined, { cursor: "1" }));
  await tape.take(1, "event");
  assert.deepEqual(story(tape), ["gap: cursorTooOld", 9]);
});

test("a body that ends is resumed without a complaint, until a 204 ends the loop", async (t) => {
  const raw = await servers.raw(t);
  await raw.do((s) => {
    s.answer = (response, { headers }) => {
      const next = Number(headers["last-event-id"] ?? 0) + 1;
      if (next > 3) response.writeHead(204).end();
      else s.beginStream(response).end(`id: ${next}\ndata: ${next}\n\n`);
    };
  });
  const client = await openStream(t, raw);
  const tape = new Tape(client.subscribe());
  assert.equal(await tape.ended, undefined);
  assert.deepEqual([story(tape), client.problems], [[1, 2, 3], []]);
});

test("a silent stream is hung up on and replaced", async (t) => {
  const raw = await servers.raw(t);
  const client = await openStream(t, raw, { watchdog: { silenceMs: 1000 } });
  new Tape(client.subscribe());
  await write(raw, 0, "id: 1\ndata: 1\n\n");
  assert.equal((await requests(raw, 2))[1]!.headers["last-event-id"], "1");
  await until(() => raw.do((s) => s.responses[0]!.closed));
  assert.equal(client.problems[0]?.code, "timeout");
});

test("a named subscription resumes in the next client", async (t) => {
  const raw = await servers.raw(t);
  const store = memoryStore();
  for (const run of [0, 1]) {
    const client = await openStream(t, raw, { store });
    const tape = new Tape(client.subscribe("tick", { name: "ticks", ack: "onNext" }));
    await write(raw, run, `event: tick\nid: ${run}\ndata: ${run}\n\n`);
    assert.deepEqual(await values(tape, 1), [run]);
    await client.close();
  }
  assert.equal((await requests(raw, 2))[1]!.headers["last-event-id"], "0");
});

test("each subscription's values fill its own URL", async (t) => {
  const raw = await servers.raw(t);
  await raw.do((s) => {
    s.answer = (response, { url }) => s.beginStream(response).write(`data: ${url}\n\n`);
  });
  const url = `${raw.httpUrl}/rooms/{room}?lang={lang}`;
  const client = await openStream(t, raw, { url, values: { lang: "en" } });
  const hall = new Tape(client.subscribe("message", { values: { room: "a/b c" } }));
  const attic = new Tape(client.subscribe("message", { values: { room: 7, lang: "fr" } }));
  assert.deepEqual(await values(hall, 1), ["/rooms/a%2Fb%20c?lang=en"]);
  assert.deepEqual(await values(attic, 1), ["/rooms/7?lang=fr"]);
  assert.throws(() => client.subscribe("message", { values: { room: NaN } }), {
    code: "invalid-argument",
  });
});

test("a redirect to another origin takes the cursor along, and no secret", async (t) => {
  const [raw, other] = [await servers.raw(t), await servers.raw(t)];
  await raw.do((s, location) => {
    s.answer = (response) => response.writeHead(307, { location }).end();
  }, other.httpUrl);
  const client = await openStream(t, raw, { headers: { "X-Key": "a secret key" } });
  const tape = new Tape(client.subscribe(undefined, { cursor: "4" }));
  await write(other, 0, "id: 5\ndata: 5\n\n");
  assert.deepEqual(await values(tape, 1), [5]);
  const { headers } = (await requests(other, 1))[0]!;
  assert.deepEqual([headers["last-event-id"], headers["x-key"]], ["4", undefined]);
});

for (const isAnswered of [true, false]) {
  const when = isAnswered ? "an open stream" : "a request that has no answer yet";
  test(`closing the subscription or aborting the client hangs up ${when}`, async (t) => {
    const raw = await servers.raw(t);
    if (!isAnswered) await raw.do((s) => void (s.answer = () => {}));
    const aborter = new AbortController();
    const client = await openStream(t, raw, { signal: aborter.signal, dialTimeoutMs: 3_600_000 });
    const first = client.subscribe();
    await requests(raw, 1);
    await first.close();
    await hungUp(raw);

    const tape = new Tape(client.subscribe());
    await requests(raw, 2);
    aborter.abort();
    await hungUp(raw);
    assert.deepEqual([await tape.ended, client.problems], [undefined, []]);
  });
}

test("an app's own fetch makes the requests, and is hung up on though it ignores the signal", async (t) => {
  const raw = await servers.raw(t);
  const inits: RequestInit[] = [];
  const client = await openStream(t, raw, {
    withCredentials: true,
    fetch(url, init) {
      inits.push(init);
      return fetch(new URL("own", url), { headers: init.headers });
    },
  });
  const tape = new Tape(client.subscribe());
  await write(raw, 0, "data: 1\n\n");
  assert.deepEqual(await values(tape, 1), [1]);
  assert.equal((await requests(raw, 1))[0]!.url, "/own");
  assert.deepEqual([inits.length, inits[0]!.credentials], [1, "include"]);
  await client.close();
  assert.ok(inits[0]!.signal!.aborted);
  // Bun keeps a connection whose body is only cancelled.
  if (!process.versions.bun) await hungUp(raw);
});

test("a fetch that throws or gives no Response is reported, and tried again", async (t) => {
  const raw = await servers.raw(t);
  const attempts = [() => assert.fail("no route today"), async () => ({}) as Response];
  const client = await openStream(t, raw, {
    fetch: (url, init) => attempts.shift()?.() ?? fetch(url, init),
  });
  const tape = new Tape(client.subscribe());
  await write(raw, 0, "data: 1\n\n");
  assert.deepEqual(await values(tape, 1), [1]);
  const reported = client.problems.map(({ message }) => message).join("\n");
  assert.match(reported, /no route today.*must resolve with a Response/s);
});

test("an option that cannot work with an event stream is named", async (t) => {
  const { httpUrl: url } = await servers.raw(t);
  const wrong: [field: string, options: object][] = [
    ["fetch", { fetch: "yes" }],
    ["withCredentials", { withCredentials: "include" }],
    ["transport", { transport: () => assert.fail("it was used") }],
    ["codec", { codec: { decode: () => [] } }],
    ["headers.X-Key", { headers: { "X-Key": "a\r\nb" } }],
  ];
  for (const [field, options] of wrong) {
    const connecting = connect({ url, protocol: sse(), ...options });
    await assert.rejects(
      connecting.then((client) => client.close()),
      { code: "invalid-argument", field },
    );
  }
});
