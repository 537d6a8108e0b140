import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { ScriptedJetstream } from "../../../testkit/servers/jetstream/server.ts";
import { dictionaryOf } from "../../../testkit/servers/jetstream/zstd.ts";
import { TARGET } from "./paths.ts";

test("the crate downloads a v2 server's dictionary, and reads its compressed events", async (t) => {
  const server = await ScriptedJetstream.start({
    wire: "v2",
    dictionary: dictionaryOf("v2", 100_001),
  });
  t.after(() => server.close());
  server.events.generate(3);
  const program = join(TARGET, "debug/examples/compressed");
  const { stdout } = await promisify(execFile)(program, [server.url, "3"], { timeout: 60_000 });
  const indexes = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).commit.record.index);
  assert.deepEqual(indexes, [0, 1, 2]);
  assert.ok(server.requests.at(-1)!.dictionary);
});
