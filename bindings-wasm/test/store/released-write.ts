// `node released-write.ts <folder>` writes fixtures with the built lib/. It replaces no file.
import { writeFileSync } from "node:fs";
import { after, test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { memoryStore, type Store } from "restitch";
import { type Feed, FEEDS, halfHourly, type Item, NOSTR_FEEDS } from "./released-feeds.ts";
import { nostrWorld, note, ORDERED_FEEDS, plantWorld } from "./released-feeds.ts";
import { fixtureFile, type Fixtures, recordsOf, setClock, WRITTEN } from "./released-fixtures.ts";
import { range, Tape, until } from "./support/harness.ts";

const ENDINGS = ["close", "crash"] as const;
type Ending = (typeof ENDINGS)[number];

const NAMED = { name: "stored", ack: "manual" } as const;
const fixtures: Fixtures = { subscriptions: {}, journals: {}, checkpoints: {}, outboxes: {} };

after(() => {
  for (const name of Object.keys(fixtures) as (keyof Fixtures)[]) {
    writeFileSync(
      fixtureFile(process.argv[2]!, name),
      `${JSON.stringify(fixtures[name], null, 1)}\n`,
      {
        flag: "wx",
      },
    );
  }
});

function write(name: string, body: (t: TestContext, store: Store) => Promise<void>): void {
  test(name, (t) => (setClock(t, 0), body(t, memoryStore())));
}

const severalCommits = () => sleep(400);

/** A crash leaves what a running client has committed. */
async function end(ending: Ending, client: Feed["client"], store: Store) {
  await (ending === "close" ? client.close({ drainMs: 0 }) : severalCommits());
  return recordsOf(store);
}

/** Acknowledges every item but the events in `pending`, the events by rising number. */
function acknowledge(feed: Feed, tape: Tape<Item>, pending: number[]): number[] {
  const events = tape.of("event").filter((item) => !pending.includes(feed.indexOf(item)));
  events.sort((a, b) => feed.indexOf(a) - feed.indexOf(b));
  for (const item of [...events, ...tape.of("caughtUp")]) item.ack();
  return events.map(feed.indexOf);
}

/** Events below `stored` are there at the start, and the next `live` come after `caughtUp`. */
async function follow(feed: Feed, stored: number, live: number, journal = false) {
  feed.publishBelow(stored);
  const tape = new Tape(feed.subscribe({ ...NAMED, journal }));
  await tape.take(1, "caughtUp");
  const loaded = tape.of("event").length;
  feed.publishBelow(stored + live);
  await tape.take(loaded + live, "event");
  return tape;
}

const JOURNALLED = [
  "nostr",
  "jetstream legacy up to account",
  "jetstream v2 up to sync",
  "custom time without ids",
  "custom opaque with ids",
];

for (const ending of ENDINGS) {
  const usual = (file: "subscriptions" | "journals", name: string, published = 5) =>
    write(`${file}: ${name}, ${ending}`, async (t, store) => {
      const feed = await FEEDS[name]!(t, store);
      const tape = await follow(feed, published - 3, 3, file === "journals");
      const pending = ending === "crash" ? [published - 2] : [];
      const acknowledged = acknowledge(feed, tape, pending);
      const records = await end(ending, feed.client, store);
      fixtures[file][`${name}, ${ending}`] = { records, acknowledged, pending, published };
    });
  for (const name of ["nostr", ...Object.keys(ORDERED_FEEDS)]) usual("subscriptions", name);
  usual("subscriptions", "nostr with a limit", 11);
  for (const name of JOURNALLED) usual("journals", name);

  for (const stage of ["first load", "catch-up"]) {
    const name = `nostr over hours, ${ending} in the middle of a ${stage}`;
    write(name, async (t, store) => {
      const acknowledged: number[] = [];
      if (stage === "catch-up") {
        const earlier = await NOSTR_FEEDS["nostr over hours"](t, store);
        acknowledged.push(...acknowledge(earlier, await follow(earlier, 5, 0), []));
        await end("close", earlier.client, store);
      }
      const published = 35;
      setClock(t, halfHourly(published) - WRITTEN);
      const feed = await NOSTR_FEEDS["nostr over hours"](t, store);
      feed.publishBelow(published);
      // The relay answers the newest page, and no other.
      const isOlderPage = ({ until = Infinity }) => until < halfHourly(30);
      feed.relay.options.intercept = ({ filters }) =>
        filters.some(isOlderPage) ? "ignore" : undefined;
      const tape = new Tape(feed.subscribe(NAMED));
      await tape.take(10, "event");
      await severalCommits();
      acknowledged.push(...acknowledge(feed, tape, []));
      const records = await end(ending, feed.client, store);
      fixtures.subscriptions[name] = { records, acknowledged, pending: [], published };
    });
  }

  // Write 0 is answered after its caller has gone, 1 is sent and not answered, and 2 and 3 wait.
  write(`nostr outbox, ${ending}`, async (t, store) => {
    const { relay, client } = await nostrWorld(t, store);
    const queue = (index: number) => client.publish(note(index), { outbox: true });
    await client.pause();
    await queue(0);
    client.resume();
    await client.connected();
    await severalCommits();
    relay.options.withholdOk = true;
    queue(1).catch(() => {});
    await severalCommits();
    await client.pause();
    for (const index of [2, 3]) await queue(index);
    fixtures.outboxes[`nostr, ${ending}`] = await end(ending, client, store);
  });

  write(`custom outbox, ${ending}`, async (t, store) => {
    const { plant, client } = await plantWorld(t, store);
    const queue = (index: number) => client.write("line", index, { outbox: true, id: `w${index}` });
    await client.pause();
    await queue(0);
    client.resume();
    await until(() => plant.topics.latest("line")?.value === 0);
    await severalCommits();
    plant.options.withholdWriteReplies = true;
    for (const index of range(1, 4)) queue(index).catch(() => {});
    await until(() => plant.topics.latest("line")?.value === 1);
    await severalCommits();
    fixtures.outboxes[`custom, ${ending}`] = await end(ending, client, store);
  });
}

for (const name of ["nostr", ...Object.keys(ORDERED_FEEDS)]) {
  write(`checkpoint: ${name}`, async (t, store) => {
    const tape = await follow(await FEEDS[name]!(t, store), 2, 3);
    fixtures.checkpoints[name] = tape.of("event").at(-1)!.checkpoint;
  });
}
