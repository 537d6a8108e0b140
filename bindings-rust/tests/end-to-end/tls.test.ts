// `wss://`, through a TLS front on loopback.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { test } from "node:test";
import { createServer } from "node:tls";
import { listen } from "../../../testkit/net/listen.ts";
import { waitFor } from "../../../testkit/net/wait-for.ts";
import { signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";
import { TARGET } from "./paths.ts";
import { PATIENCE_MS, startTail } from "./tail.ts";

test("a relay behind TLS is read if its certificate is trusted, and otherwise refused", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "restitch-tls-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const request = [
    "req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem -subj /CN=relay",
    "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
  ];
  execFileSync("openssl", request.join(" ").split(" "), { cwd: folder, stdio: "pipe" });
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => readFileSync(join(folder, name)));

  const relay = await ScriptedRelay.start();
  const front = createServer({ key, cert }, (outer) => {
    pipeline(outer, connect(Number(new URL(relay.url).port), "127.0.0.1"), outer, () => {});
  });
  t.after(() => Promise.all([front.close(), relay.close()]));
  const url = `wss://127.0.0.1:${await listen(front)}`;
  const events = signedEvents(5);
  relay.publish(events);

  const program = join(TARGET, "debug/examples/tail");
  const trusting = startTail(t, program, url, { SSL_CERT_FILE: join(folder, "cert.pem") });
  const wary = startTail(t, program, url);
  await waitFor(() => trusting.ids.length >= 5 && wary.remarks.length > 0, PATIENCE_MS);
  assert.deepEqual(trusting.ids.toSorted(), events.map(({ id }) => id).toSorted());
  assert.match(wary.remarks[0]!, /certificate/);
  assert.deepEqual(wary.ids, []);
});
