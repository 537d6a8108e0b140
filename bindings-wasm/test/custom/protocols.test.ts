// `restitch/protocols` as data. test/presets/ runs each against its real server.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { connect, RestitchError } from "restitch/custom";
import * as protocols from "restitch/protocols";
import { open, Tape } from "../store/support/harness.ts";
import { remoteServers } from "../store/support/remote.ts";
import { openStream, story, write } from "./raw.ts";

const servers = remoteServers();
const FOLDER = new URL("../../../protocols/", import.meta.url);
const { graphqlWs, socketIo, sse } = protocols;

const fileOf = (name: string) => `${name.replace(/[A-Z]/, "-$&").toLowerCase()}.json`;

test("there is a preset for each file in protocols/", () => {
  const files = readdirSync(FOLDER).filter((file) => file.endsWith(".json"));
  assert.deepEqual(Object.keys(protocols).map(fileOf).sort(), files.sort());
});

for (const [name, preset] of Object.entries(protocols)) {
  test(`${name}() prints as its file, and connect takes the printed copy`, async (t) => {
    const printed = JSON.parse(JSON.stringify(preset()));
    assert.deepEqual(printed, JSON.parse(readFileSync(new URL(fileOf(name), FOLDER), "utf8")));
    const { httpUrl: url } = await servers.raw(t);
    await assert.doesNotReject(open(t, connect, { url, protocol: printed }));
  });
}

test("a changed preset takes effect, and leaves the next copy as it was", async (t) => {
  const protocol = { ...sse(), framing: { text: true }, end: { event: "done" } };
  protocol.headers!["X-Changed"] = "yes";
  assert.deepEqual(Object.keys(sse().headers!), ["Last-Event-ID"]);

  const raw = await servers.raw(t);
  const tape = new Tape((await openStream(t, raw, { protocol })).subscribe());
  await write(raw, 0, "id: 1\ndata: 1\n\nevent: done\ndata: last\n\n");
  assert.deepEqual([await tape.ended, story(tape)], [undefined, ["1", "last"]]);
});

test("a preset's options become its values", () => {
  assert.equal(socketIo({ path: "/ws" }).values?.path, "/ws");
  assert.deepEqual(socketIo({ path: undefined }), socketIo());
  const { values } = graphqlWs({ cursor: "/ticks/n", resumeWith: "after" });
  assert.deepEqual([values?.cursorAt, values?.resumeWith], ["/ticks/n", "after"]);
});

test("a wrong option is named", () => {
  const wrong: [field: string, preset: (options: never) => unknown, options: unknown][] = [
    ["url", sse, { url: "x" }],
    ["options", socketIo, "/ws"],
    ["path", socketIo, { path: 1 }],
    ["resume", graphqlWs, { resume: "after" }],
  ];
  for (const [field, preset, options] of wrong) {
    assert.throws(() => preset(options as never), RestitchError);
    assert.throws(() => preset(options as never), { code: "invalid-argument", field });
  }
});

test("a preset that is passed without a call is refused", async (t) => {
  const raw = await servers.raw(t);
  await assert.rejects(openStream(t, raw, { protocol: sse as never }), {
    code: "invalid-argument",
    field: "protocol",
  });
});
