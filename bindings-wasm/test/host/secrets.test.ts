import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, type DialTarget, type RestitchError } from "restitch/custom";
import { open, until } from "../store/support/harness.ts";

test("what a socket was dialled with stays out of the error that quotes it", async (t) => {
  const errors: RestitchError[] = [];
  const client = await open(t, connect, {
    url: "ws://127.0.0.1/feed",
    protocol: { event: {} },
    credentials: () => ({
      url: "ws://127.0.0.1/feed?token=first-secret",
      headers: { authorization: "Bearer second-secret" },
    }),
    transport: ({ url, headers }: DialTarget) => {
      throw new Error(`no route to ${url} with ${headers.authorization}`);
    },
    onError: (error) => void errors.push(error),
  });
  await until(() => client.status.get().lastError);
  assert.match(
    client.status.get().lastError!.message,
    /no route to \[hidden\] with Bearer \[hidden\]/,
  );
  assert.doesNotMatch(JSON.stringify([errors, client.status.get()]), /secret/);
});
