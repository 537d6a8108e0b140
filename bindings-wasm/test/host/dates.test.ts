import assert from "node:assert/strict";
import { test } from "node:test";
import { connect as connectCustom } from "restitch/custom";
import { connect as connectJetstream } from "restitch/jetstream";
import { open } from "../store/support/harness.ts";

const transport = () => ({ send() {}, close() {} });
const url = "ws://127.0.0.1";
const protocol = { event: {}, write: { send: { value: "{value}" } } };
const naming = (field: string) => ({ code: "invalid-argument", field });

test("Jetstream refuses a cursor that is NaN or a Date, and says which", async (t) => {
  const client = await open(t, connectJetstream, { urls: url, transport });
  const refuses = (cursor: unknown, message: RegExp) =>
    assert.throws(() => client.subscribe({ cursor } as never), {
      ...naming("filter.cursor"),
      message,
    });
  refuses(NaN, /is NaN/);
  refuses(new Date("x"), /is an invalid date/);
  refuses(new Date(), /is a Date/);
});

test("a custom protocol never sends an invalid date or NaN as something else", async (t) => {
  const client = await open(t, connectCustom, { url, protocol, transport });
  for (const bad of [new Date("x"), NaN] as never[]) {
    assert.throws(() => client.subscribe("a", { cursor: bad }), naming("cursor"));
    assert.throws(() => client.subscribe(["a", bad]), naming("topics[1]"));
    await assert.rejects(client.write("a", { at: bad }), {
      code: "invalid-argument",
      field: /at$/,
    });
    const connecting = connectCustom({ url, protocol, transport, values: { at: bad } });
    await assert.rejects(connecting, naming("values.at"));
  }
});
