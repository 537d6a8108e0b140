// The order book of docs/custom.md, over real sockets.
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { connect } from "restitch/custom";
import { FaultProxy } from "../../../testkit/net/fault-proxy.ts";
import { type Level, MARKET, OrderBookServer } from "../../../testkit/servers/order-book.ts";
import { open, until } from "../store/support/harness.ts";

async function followBook(t: TestContext, silenceMs?: number) {
  const server = await OrderBookServer.start();
  const proxy = await FaultProxy.start(server.url);
  t.after(() => Promise.all([proxy.close(), server.close()]));
  server.trade(50);
  const client = await open(t, connect, {
    url: proxy.url,
    protocol: {
      subscribe: { send: { op: "subscribe", market: "{topic}" }, silenceMs },
      unsubscribe: { send: { op: "unsubscribe", market: "{topic}" } },
      event: { topic: "market", cursor: "seq", snapshot: { type: "snapshot" }, data: "levels" },
      catchUp: "snapshot",
      cursor: { type: "sequence" },
    },
  });

  const book = new Map<number, number>();
  const seen: ("gap" | "snapshot" | "deltas")[] = [];
  void client.subscribe<Level[]>(MARKET).run((item) => {
    if (item.type === "gap") seen.push("gap");
    if (item.type !== "event") return;
    if (item.source === "refresh") {
      book.clear();
      seen.push("snapshot");
    } else if (seen.at(-1) !== "deltas") seen.push("deltas");
    for (const [price, size] of item.event) {
      if (size === 0) book.delete(price);
      else book.set(price, size);
    }
  });

  /** Waits for that many snapshots, and checks the book then and after more deltas. */
  async function agreesAfter(snapshots: number): Promise<void> {
    await until(() => seen.filter((kind) => kind === "snapshot").length >= snapshots);
    assert.deepEqual(book, server.book);
    server.trade(10);
    await until(() => isDeepStrictEqual(book, server.book));
  }

  await agreesAfter(1);
  return { server, proxy, seen, agreesAfter };
}

const WITH_GAP = ["snapshot", "deltas", "gap", "snapshot", "deltas"];

test("after an outage the book gets a gap and a snapshot, and equals the server's", async (t) => {
  const { server, proxy, seen, agreesAfter } = await followBook(t);
  proxy.cut();
  server.trade(20);
  await agreesAfter(2);
  assert.deepEqual(seen, WITH_GAP);
});

test("after a reconnect in which nothing changed there is no gap", async (t) => {
  const { proxy, seen, agreesAfter } = await followBook(t);
  proxy.cut();
  await agreesAfter(2);
  assert.deepEqual(seen, ["snapshot", "deltas", "snapshot", "deltas"]);
});

test("after a lost delta the book gets a new snapshot on the same socket", async (t) => {
  const { server, seen, agreesAfter } = await followBook(t);
  server.trade(1, { isLost: true });
  server.trade(3);
  await agreesAfter(2);
  assert.deepEqual([seen, server.connections, server.snapshots], [WITH_GAP, 1, 2]);
});

test("a book that the server drops in silence is subscribed again", async (t) => {
  const { server, seen, agreesAfter } = await followBook(t, 2000);
  server.forgetSubscribers();
  server.trade(5);
  await agreesAfter(2);
  assert.deepEqual([seen, server.connections], [WITH_GAP, 1]);
});
