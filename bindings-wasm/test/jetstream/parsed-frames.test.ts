// A frame that JavaScript parses must give what the core would read from its text, as it does for a journal.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { JetstreamItem } from "restitch/jetstream";
import { EventLog } from "../../../testkit/servers/jetstream/event-log.ts";
import { ScriptedJetstream } from "../../../testkit/servers/jetstream/server.ts";
import { eventFrame } from "../../../testkit/servers/jetstream/wire.ts";
import { range, Tape, until } from "../store/support/harness.ts";
import { openJetstream } from "./setup.ts";

const withRecord = (json: string) => (frame: string) =>
  frame.replace(/"record":{/, `"record":{"extra":${json},`);
const withKey = (json: string) => (frame: string) => frame.replace(/"rkey":"/, `"rkey":"${json}`);

const ODDITIES: ((frame: string) => string)[] = [
  withKey("\\u001f"),
  withKey("\\u001e"),
  withKey("é😀\\n"),
  (frame) => frame.replace(/"rev":"\w*"/, '"rev":""'),
  (frame) => frame.replace(/"(cursor|seq)":\d+/, '"$1":null'),
  (frame) => frame.replace(/"cid":"\w*"/, '"cid":null'),
  (frame) => ` ${frame}\n`,
  withRecord("12345678901234567890"),
  withRecord(JSON.stringify("[".repeat(200))),
  withRecord(`${"[".repeat(200)}${"]".repeat(200)}`),
  withRecord(JSON.stringify("é".repeat(3000))),
  withRecord(JSON.stringify("é".repeat(5000))),
];

const essence = (item: JetstreamItem) =>
  item.type === "event"
    ? [item.id, item.raw, item.event]
    : item.type === "gap" && [item.from, item.reason];

for (const wire of ["v1", "v2"] as const) {
  test(`${wire}: odd frames give the same items with and without a journal`, async (t) => {
    const server = await ScriptedJetstream.start({ wire });
    t.after(() => server.close());
    const client = await openJetstream(t, server, { maxFrameBytes: 8192 });
    const tapes = [{}, { name: "journalled", journal: true, ack: "onNext" } as const].map(
      (options) => new Tape(client.subscribe({}, options)),
    );
    for (const tape of tapes) await tape.take(1, "caughtUp");
    await until(() => server.openConnections === 2);
    const log = new EventLog();
    log.generate(2 * ODDITIES.length);
    for (const at of range(0, log.length)) {
      const frame = eventFrame(wire, log.at(at), at + 1, log.at(at).time_us)!;
      const sent = at % 2 === 0 ? ODDITIES[at / 2](frame) : frame;
      assert.equal(sent === frame, at % 2 === 1);
      server.sendRaw(sent);
    }
    for (const tape of tapes) await tape.take(log.length - 2, "event");
    const [parsed, read] = tapes.map((tape) => tape.items.map(essence));
    assert.deepEqual(parsed, read);
    assert.ok(tapes[0].of("gap").length > 0);
  });

  test(`${wire}: a handler that changes an event and throws gets it whole again`, async (t) => {
    const server = await ScriptedJetstream.start({ wire });
    t.after(() => server.close());
    const sub = (await openJetstream(t, server)).subscribe();
    const seen: string[] = [];
    const handle = (item: JetstreamItem): void => {
      if (item.type === "caughtUp") return void server.events.generate(1);
      if (item.type !== "event" || seen.push(JSON.stringify(item.event)) === 2) return;
      Object.assign((item.event as { commit: { record: object } }).commit.record, {
        changed: true,
      });
      throw new Error("once more");
    };
    void sub.run(handle, { onError: () => "retry" });
    await until(() => seen.length === 2);
    assert.equal(seen[1], seen[0]);
  });
}
