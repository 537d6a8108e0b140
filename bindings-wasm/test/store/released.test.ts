// What versions 0.1 (commit c46d15e) and 0.2 stored still resumes. released-write.ts made the fixtures with
// those builds, against the servers of released-feeds.ts and by a set clock. A "close" is a store
// after `close()`. A "crash" is a copy of a running client's store, taken once all its
// acknowledgements were committed. Never write them again.
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { memoryStore } from "restitch";
import { type Feed, FEEDS, type Item, nostrWorld, note, plantWorld } from "./released-feeds.ts";
import { HOUR, readFixtures, setClock, type Stopped, storeWith } from "./released-fixtures.ts";
import { ascending, range, Tape, until } from "./support/harness.ts";

const NAMED = { name: "stored", ack: "onNext" } as const;
/** More than the limit of the filter that has one. */
const MISSED = 5;
const DAY = 24 * HOUR;

const openFeed = (fixture: string) => FEEDS[fixture.split(",")[0]!]!;
const isNostr = (fixture: string) => fixture.startsWith("nostr");

/** Reads what was missed and then one live event, behind which any late repeat would show. */
async function resume(feed: Feed, published: number, subscribe: () => AsyncIterable<Item>) {
  const live = published + MISSED;
  feed.publishBelow(live);
  const tape = new Tape(subscribe());
  let failure: unknown;
  void tape.ended.then((error) => (failure = error));
  await until(() => failure || tape.of("caughtUp").length > 0);
  feed.publishBelow(live + 1);
  await until(() => failure || tape.of("event").some((item) => feed.indexOf(item) === live));
  assert.ifError(failure);
  assert.deepEqual(tape.of("gap"), []);
  // Another instance is read from before the first run began, and the client warns of that.
  const problems = feed.client.problems.filter(({ code }) => code !== "dedupe-limit");
  assert.deepEqual(problems, []);
  return tape.of("event");
}

/** Events below a `limit` were never asked for. */
function owed(fixture: string, { acknowledged, published }: Stopped): number[] {
  const first = fixture.includes("limit") ? Math.min(...acknowledged) : 0;
  return range(first, published + MISSED + 1).filter((index) => !acknowledged.includes(index));
}

const inPromisedOrder = (fixture: string, indexes: number[]) =>
  isNostr(fixture) ? ascending(indexes) : indexes;

async function subscriptionResumes(
  t: TestContext,
  name: string,
  stopped: Stopped,
  overlap: boolean,
) {
  const feed = await openFeed(name)(t, await storeWith(stopped.records), overlap);
  const events = await resume(feed, stopped.published, () => feed.subscribe(NAMED));
  assert.deepEqual(inPromisedOrder(name, events.map(feed.indexOf)), owed(name, stopped));
  for (const item of events.filter((item) => stopped.pending.includes(feed.indexOf(item)))) {
    assert.ok(item.redelivered, "an event that the app was handed before is flagged");
  }
}

async function journalReplays(t: TestContext, name: string, stopped: Stopped, overlap: boolean) {
  const feed = await openFeed(name)(t, await storeWith(stopped.records), overlap);
  const replay = () => feed.subscribe({ ...NAMED, journal: true }).replay();
  const events = await resume(feed, stopped.published, replay);
  const history = events.splice(0, stopped.acknowledged.length);
  assert.deepEqual(history.map(feed.indexOf), stopped.acknowledged);
  assert.ok(history.every(({ source }) => source === "journal"));
  assert.deepEqual(inPromisedOrder(name, events.map(feed.indexOf)), owed(name, stopped));
}

/** Each checkpoint is that of event 4, which came last. */
async function checkpointResumes(t: TestContext, name: string, start: string, overlap: boolean) {
  const feed = await openFeed(name)(t, memoryStore(), overlap);
  const events = await resume(feed, 5, () => feed.subscribe({ start }));
  // A checkpoint repeats Nostr's resume window, and the rewind on another Jetstream instance.
  const mayRepeat = isNostr(name) || (overlap && name.startsWith("jetstream"));
  const fresh = events.filter((item) => !(mayRepeat && item.redelivered && feed.indexOf(item) < 5));
  assert.deepEqual(inPromisedOrder(name, fresh.map(feed.indexOf)), range(5, 5 + MISSED + 1));
}

// A minute is within every window that a client reads again, and a year is beyond them all.
const RETURNS = [
  {
    when: "a minute later",
    seconds: 60,
    overlap: false,
    suits: (name: string) => !name.includes("over hours"),
  },
  { when: "a day later", seconds: DAY, overlap: false, suits: isNostr },
  { when: "a year later", seconds: 365 * DAY, overlap: false, suits: () => true },
  {
    when: "on another instance or an inclusive cursor",
    seconds: 60,
    overlap: true,
    suits: (name: string) => !isNostr(name),
  },
];

// Tests that run together share the clock, so they are grouped by it.
for (const { when, seconds, overlap, suits } of RETURNS) {
  test(`what the release stored, ${when}`, { concurrency: 12 }, async (group) => {
    setClock(group, seconds);
    const each = <F>(
      title: string,
      fixtures: Record<string, F>,
      check: (t: TestContext, name: string, fixture: F, overlap: boolean) => Promise<void>,
    ) =>
      Object.entries(fixtures)
        .filter(([name]) => suits(name))
        .map(([name, fixture]) =>
          group.test(`${title}: ${name}`, (t) => check(t, name, fixture, overlap)),
        );
    await Promise.all([
      ...each("a subscription resumes exactly", readFixtures("subscriptions"), subscriptionResumes),
      ...each("a journal replays and goes on", readFixtures("journals"), journalReplays),
      ...each(
        "a checkpoint resumes after its event",
        readFixtures("checkpoints"),
        checkpointResumes,
      ),
    ]);
  });
}

// In each outbox write 0 has a result that nobody read, 1 was sent and not answered, and 2 and 3 wait.
for (const ending of ["close", "crash", "close, format 2", "crash, format 2"]) {
  const outboxes = readFixtures("outboxes");

  test(`a released Nostr outbox sends what was not answered: ${ending}`, async (t) => {
    setClock(t, HOUR);
    const { relay, client } = await nostrWorld(t, await storeWith(outboxes[`nostr, ${ending}`]!));
    const results = await new Tape(client.results({ ack: "onNext" })).take(4, "result");
    const ids = range(0, 4).map((index) => note(index).id);
    assert.deepEqual(
      results.map(({ id, result }) => [id, result?.accepted]).sort(),
      ids.map((id) => [id, true]).sort(),
    );
    // The relay is new, and tells how many of the events it is given were new to it.
    const arrived = range(0, 4).filter((index) => relay.publish(note(index)) === 0);
    assert.deepEqual(arrived, [1, 2, 3]);
  });

  test(`a released custom outbox sends only what was never sent, in order: ${ending}`, async (t) => {
    setClock(t, HOUR);
    const { plant, client } = await plantWorld(t, await storeWith(outboxes[`custom, ${ending}`]!));
    // A close told the caller of write 1 its outcome. A crash could not.
    const unknown = ending.startsWith("crash") ? [["w1", "outcome-unknown"]] : [];
    const expected = [["w0", undefined], ...unknown, ["w2", undefined], ["w3", undefined]];
    const results = await new Tape(client.results({ ack: "onNext" })).take(
      expected.length,
      "result",
    );
    assert.deepEqual(
      results.map(({ id, error }) => [id, error?.code]),
      expected,
    );
    const writes = plant.commands.filter(({ op }) => op === "write");
    assert.deepEqual(
      writes.map(({ value }) => Number(value)),
      [2, 3],
    );
  });
}
