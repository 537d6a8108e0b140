import type { Filters, NostrEvent } from "restitch/nostr";
import { Author, nowSeconds } from "../../../testkit/servers/nostr/events.ts";
import { signedEvent, signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { KHATRU_STORES, startKhatru } from "../../../testkit/servers/real/khatru.ts";
import type { KhatruStore } from "../../../testkit/servers/real/khatru.ts";
import { range } from "../store/support/harness.ts";
import { isEventFrame, NOTES, outage, recentNotes, suite, test, type World } from "./world.ts";

// The other tests shorten the backoff. These take it as an app gets it.
const DEFAULT_OPTIONS = { retry: undefined };

/** A subscriber that has caught up with `history`, and the events that it is owed. */
async function following(
  world: World,
  store: KhatruStore,
  filters: Filters,
  history: NostrEvent[] = [],
) {
  const { relay, proxy } = await world.realRelay(startKhatru(store));
  const owed: NostrEvent[] = [];
  const publish = (events: NostrEvent[]) => (owed.push(...events), relay.publish(events));
  await publish(history);
  const { seen } = await world.follow(proxy.url, DEFAULT_OPTIONS, filters);
  const hasAll = () => seen.hasExactly(owed);
  await hasAll();

  /** Publishes three of `make`'s events live, `missed` in an outage, and three more after it. */
  async function acrossOutage(missed: number, make: (index: number) => NostrEvent) {
    await publish(range(0, 3).map(make));
    await hasAll();
    await outage(proxy, () => publish(range(0, missed).map(make)));
    await hasAll();
    await publish(range(0, 3).map(make));
    await hasAll();
  }
  return { relay, proxy, publish, hasAll, acrossOutage };
}

const secondsAgo = (seconds: number) => ({ created_at: nowSeconds() - seconds });

function scenarios(store: KhatruStore): void {
  const name = `khatru on ${store}`;

  test(`${name}: a cut loses and repeats nothing`, async (world) => {
    const { proxy, publish, hasAll } = await following(world, store, NOTES, recentNotes(150));
    for (let cuts = 0; cuts < 2; cuts++) {
      proxy.cut();
      await publish(signedEvents(10));
      await hasAll();
    }
  });

  test(`${name}: a restart loses and repeats nothing`, async (world) => {
    const { relay, proxy, publish, hasAll } = await following(
      world,
      store,
      NOTES,
      recentNotes(150),
    );
    // Holding the client off makes sure that it must ask for what the new process took.
    proxy.refuse();
    await relay.restart(300);
    await publish(signedEvents(10));
    proxy.refuse(false);
    await hasAll();
    await publish(signedEvents(10));
    await hasAll();
  });

  test(`${name}: 1,300 missed events arrive once, across a cut in the catch-up`, async (world) => {
    const { proxy, publish, hasAll } = await following(world, store, NOTES, recentNotes(150));
    await outage(proxy, () => publish(recentNotes(1300, 600)));
    await proxy.cutAfter(650, isEventFrame);
    await hasAll();
  });

  test(`${name}: a filter with 501 authors gets the 20 events of an outage`, async (world) => {
    const authors = range(0, 501).map((index) => new Author(`followed ${index}`));
    const filter = { ...NOTES, authors: authors.map(({ pubkey }) => pubkey) };
    const { acrossOutage } = await following(world, store, filter);
    await acrossOutage(20, (index) => authors[500 - 26 * index]!.sign());
  });

  test(`${name}: a filter with 12 kinds gets the events of an outage`, async (world) => {
    const kinds = range(1000, 1012);
    const { acrossOutage } = await following(world, store, { kinds });
    await acrossOutage(24, (index) => signedEvent({ kind: kinds[index % kinds.length]! }));
  });

  test(`${name}: a filter with 12 tag values gets the events of an outage`, async (world) => {
    const topics = [..."abcdefghijkl"].map((letter) => `topic-${letter}`);
    const { acrossOutage } = await following(world, store, { ...NOTES, "#t": topics });
    await acrossOutage(24, (index) => signedEvent({ tags: [["t", topics[index % 12]!]] }));
  });

  for (const count of [3, 600]) {
    test(`${name}: a list of ${count} ids is read with no gap`, async (world) => {
      const history = range(0, count).map((age) => signedEvent(secondsAgo(age)));
      const late = signedEvent({ content: "late" });
      const ids = [...history, late].map((event) => event.id);
      const { proxy, publish, hasAll } = await following(world, store, { ids }, history);
      await outage(proxy, () => publish([late]));
      await hasAll();
    });
  }

  test(`${name}: pages of tags that only contain the wanted value hide nothing`, async (world) => {
    const tagged = (value: string, ages: number[]) =>
      ages.map((age) => signedEvent({ ...secondsAgo(age), tags: [["t", value]] }));
    const filter = { ...NOTES, "#t": ["rust"] };
    const history = tagged("rust", [700, 701]);
    const { relay, proxy, publish, hasAll } = await following(world, store, filter, history);
    await outage(proxy, async () => {
      // SQLite's pages hold 100, so some have one wanted event and some have none.
      await relay.publish(tagged("trustless", range(0, 600)));
      await publish(tagged("rust", [250, ...range(610, 620)]));
    });
    await hasAll();
    await relay.publish(tagged("trustless", [0]));
    await publish(tagged("rust", [0]));
    await hasAll();
  });
}

// One suite runs at a time, which bounds the number of relays.
for (const store of KHATRU_STORES) suite(`khatru on ${store}`, () => scenarios(store));
