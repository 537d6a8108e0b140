import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import {
  connect,
  memoryStore,
  type NostrClient,
  type NostrSubscription,
  type Store,
} from "restitch/nostr";
import { eventually, NOTES, recentNotes, Recorder, suite, test, type World } from "./world.ts";

/** A close that waited for its caller would outlast the test. */
const FOR_EVER = { drainMs: 3_600_000 };

async function start(world: World, store: Store = memoryStore()) {
  const { relay } = await world.relay();
  const stored = recentNotes(3);
  relay.publish(stored);
  const client = await connect({ relays: relay.url, store, onError() {} });
  // One test breaks the store, and has checked that error already.
  world.defer(() => client.close({ drainMs: 0 }).catch(() => {}));
  const sub = client.subscribe(NOTES, { name: "notes" });
  /** The next run of the name gets all but the first note. */
  const resumesAfterFirst = async () => {
    const next = await world.client(relay.url, { store });
    const seen = new Recorder(next.subscribe(NOTES, { name: "notes", ack: "onNext" }));
    await seen.hasExactly(stored.slice(1));
  };
  return { client, sub, resumesAfterFirst };
}

type Pick = (both: {
  client: NostrClient;
  sub: NostrSubscription;
}) => NostrClient | NostrSubscription;
const TARGETS: Record<string, Pick> = {
  client: ({ client }) => client,
  subscription: ({ sub }) => sub,
};

for (const [name, pick] of Object.entries(TARGETS)) {
  suite(`closing a ${name}`, () => {
    for (const when of ["at its start", "after other awaits"]) {
      test(`a handler may await it ${when}, and its item does not repeat`, async (world) => {
        const app = await start(world);
        const steps: string[] = [];
        await app.sub.run(async (_item, { signal }) => {
          if (when !== "at its start") await sleep(20);
          await pick(app).close(FOR_EVER);
          await sleep(20);
          steps.push(`returned, aborted: ${signal.aborted}`);
        });
        assert.deepEqual(steps, ["returned, aborted: false"]);
        await app.resumesAfterFirst();
      });
    }

    test("a handler may wait for it through a callback", async (world) => {
      const app = await start(world);
      await app.sub.run(
        () =>
          new Promise<void>((done) => {
            setTimeout(
              () =>
                void pick(app)
                  .close(FOR_EVER)
                  .then(() => done()),
            );
          }),
      );
      await app.resumesAfterFirst();
    });

    test("run's onError may await it", async (world) => {
      const app = await start(world);
      const onError = async () => {
        await sleep(20);
        await pick(app).close(FOR_EVER);
        return "skip" as const;
      };
      await app.sub.run(() => Promise.reject(new Error("no")), { onError });
      await app.resumesAfterFirst();
    });

    test("from outside, it waits for a running handler", async (world) => {
      const app = await start(world);
      const steps: string[] = [];
      const running = app.sub.run(async () => {
        steps.push("started");
        await sleep(300);
        steps.push("returned");
      });
      await eventually(() => steps.length > 0);
      await pick(app).close(FOR_EVER);
      assert.deepEqual(steps, ["started", "returned"]);
      await running;
    });

    test("from a timer that a finished handler left, it waits for the next handler", async (world) => {
      const app = await start(world);
      const steps: string[] = [];
      const second = Promise.withResolvers<void>();
      let closed: Promise<unknown> | undefined;
      await app.sub.run(async () => {
        if (!closed) {
          const close = () => pick(app).close(FOR_EVER);
          closed = sleep(1).then(() => second.promise.then(close).then(() => steps.push("closed")));
          return;
        }
        second.resolve();
        await sleep(100);
        steps.push("returned");
      });
      await closed;
      assert.deepEqual(steps, ["returned", "closed"]);
    });

    test("a handler that starts it without waiting is told only after the commit", async (world) => {
      const inner = memoryStore();
      let writing = 0;
      const commit: Store["commit"] = async (...changes) => {
        writing++;
        await sleep(100);
        await inner.commit(...changes);
        writing--;
      };
      const app = await start(world, { ...inner, commit });
      let hasReturned = false;
      let writingAtEnd: Promise<unknown> | undefined;
      await app.sub.run(async () => {
        writingAtEnd = pick(app)
          .close()
          .then(() => [hasReturned, writing]);
        await sleep(20);
        hasReturned = true;
      });
      assert.deepEqual(await writingAtEnd, [true, 0]);
    });

    test("in a handler, wrong options reject and close nothing", async (world) => {
      const app = await start(world);
      const codes: unknown[] = [];
      await app.sub.run(async (item) => {
        if (item.type === "caughtUp") return pick(app).close(FOR_EVER);
        await pick(app)
          .close({ drainMs: -1 })
          .catch(({ code }) => codes.push(code));
      });
      assert.deepEqual(codes, Array(3).fill("invalid-argument"));
    });

    test("run rejects if the commit after a handler's close fails", async (world) => {
      const inner = memoryStore();
      let isBroken = false;
      const commit: Store["commit"] = (...changes) =>
        isBroken ? Promise.reject(new Error("the disk is full")) : inner.commit(...changes);
      const app = await start(world, { ...inner, commit });
      const running = app.sub.run(async () => {
        await pick(app).close(FOR_EVER);
        isBroken = true;
      });
      await assert.rejects(running, { code: "store-failed" });
    });
  });
}

suite("waiting in a handler", () => {
  test("closing another subscription waits for that one's handler", async (world) => {
    const { client, sub } = await start(world);
    const other = client.subscribe(NOTES);
    const steps: string[] = [];
    const running = other.run(async () => {
      steps.push("started");
      await eventually(() => steps.includes("closing"));
      await sleep(100);
      steps.push("returned");
    });
    await sub.run(async () => {
      await eventually(() => steps.length > 0);
      steps.push("closing");
      await other.close(FOR_EVER);
      steps.push("closed");
      await sub.close();
    });
    await running;
    assert.deepEqual(steps, ["started", "closing", "returned", "closed"]);
  });

  test("a loop's body may await the client's close", async (world) => {
    const { relay } = await world.relay();
    relay.publish(recentNotes(3));
    const client = await world.client(relay.url);
    const types: string[] = [];
    for await (const item of client.subscribe(NOTES, { name: "notes", ack: "manual" })) {
      types.push(item.type);
      await client.close(FOR_EVER);
    }
    assert.deepEqual(types, ["event"]);
  });

  test("its own caughtUp() rejects while it is behind, and resolves once it is not", async (world) => {
    const { sub } = await start(world);
    const outcomes: string[] = [];
    await sub.run(async (item) => {
      await sleep(1);
      outcomes.push(
        await sub.caughtUp().then(
          () => "resolved",
          ({ code }) => code,
        ),
      );
      if (item.type === "caughtUp") await sub.close();
    });
    assert.deepEqual(outcomes, [...Array(3).fill("invalid-state"), "resolved"]);
  });
});
