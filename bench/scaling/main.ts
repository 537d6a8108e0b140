// CPU time for each unit, and memory, at ten times the topics, subscriptions, writes and events.
import { Child } from "../../testkit/measure/child.ts";
import {
  flags,
  mebibytes,
  median,
  printTable,
  times,
  verdict,
  whole,
} from "../../testkit/measure/report.ts";
import * as loads from "./loads.ts";
import type { Cost, TimeOnly } from "./rounds.ts";

const CLIENT = new URL("client.ts", import.meta.url);
const [TIME_TARGET, BYTES_PER_ID_TARGET] = [1.3, 100];

const { only, factor, subscriptions, topics, writes, events, rounds } = flags({
  only: "",
  factor: 10,
  subscriptions: 100,
  topics: 500,
  writes: 2000,
  events: 10_000,
  rounds: 3,
});

interface Row {
  name: string;
  unit: string;
  size: number;
  load: loads.Load;
  /** How many small loads have as many units as a large one. */
  repeats: number;
}

/** A row whose units are what is scaled. */
const scaled = (name: string, unit: string, size: number, load: loads.Load): Row => ({
  name,
  unit,
  size,
  load,
  repeats: factor,
});
/** A row with the same number of live events at either size. */
const live = (name: string, size: number, load: loads.Load): Row => ({
  name,
  unit: "live event",
  size,
  load,
  repeats: 1,
});

const WINDOW = "Nostr dedupe window";
const SHARED = "Nostr subscriptions, in shared REQs";
const ROWS = [
  scaled("Custom topics, in one subscription", "topic", topics, loads.customTopics("together")),
  scaled("Custom topics, a subscription each", "topic", topics, loads.customTopics("apart")),
  scaled("Queued writes", "write", writes, loads.queuedWrites),
  scaled(SHARED, "subscription", subscriptions, loads.nostrCatchUp),
  live(SHARED, subscriptions, loads.nostrLive(2 * events)),
  live(
    "Nostr subscriptions, a REQ each",
    subscriptions,
    loads.nostrLive(2 * events, 2 * factor * subscriptions),
  ),
  scaled("Nostr backlog", "event", events, loads.nostrBacklog),
  scaled("Jetstream backlog", "event", events, loads.jetstreamBacklog),
  live(WINDOW, events, loads.nostrWindow(1.2 * factor * events)),
].filter(({ name }) => new RegExp(only, "i").test(name));
if (ROWS.length === 0) throw new Error(`--only ${only} matches no row.`);

/**
 * Both sizes are played to warm up, and again to be timed, with the same number of units each. The
 * small size is timed last, so that compiling cannot flatter the ratio. Wasm memory never shrinks,
 * so memory is taken from the warm-up, where the small size comes first.
 */
async function measure({ load, size, repeats }: Row): Promise<[small: Cost, large: Cost]> {
  const client = new Child<Cost>(CLIENT, null);
  const playSmall = async () => {
    const costs = [];
    for (let repeat = 0; repeat < repeats; repeat++) costs.push(await load(client, size));
    // A median would leave out the collections of garbage that the large size pays for.
    const total = costs.reduce((sum, cost) => sum + cost.microsPerUnit, 0);
    return { ...typical(costs), microsPerUnit: total / repeats };
  };
  try {
    const small = await playSmall();
    const large = await load(client, factor * size);
    client.send({ play: "timeOnly" } satisfies TimeOnly);
    large.microsPerUnit = (await load(client, factor * size)).microsPerUnit;
    small.microsPerUnit = (await playSmall()).microsPerUnit;
    return [small, large];
  } finally {
    await client.stop();
  }
}

const typical = (costs: Cost[]): Cost => ({
  microsPerUnit: median(costs.map((cost) => cost.microsPerUnit)),
  bytes: median(costs.map((cost) => cost.bytes)),
  rememberedIds: median(costs.map((cost) => cost.rememberedIds)),
});

const results = [];
for (const row of ROWS) {
  const pairs = [];
  for (let round = 0; round < rounds; round++) pairs.push(await measure(row));
  const [small, large] = [typical(pairs.map(([it]) => it)), typical(pairs.map(([, it]) => it))];
  results.push({ ...row, small, large });
}

printTable(
  `${factor} times the size on Node, with verification off, median of ${rounds}. Time is the client's ` +
    "CPU time. Memory is the live heap and the peak of wasm memory, above a loaded library.",
  [
    "Scaled",
    "Size",
    "Unit",
    "µs per unit",
    "Ratio",
    `Within ${TIME_TARGET}x`,
    "Memory",
    "Ratio",
    "At most linear",
  ],
  results.map(({ name, unit, size, small, large }) => {
    const [time, memory] = [large.microsPerUnit / small.microsPerUnit, large.bytes / small.bytes];
    return [
      name,
      `${whole(size)} to ${whole(factor * size)}`,
      unit,
      `${small.microsPerUnit.toFixed(1)} to ${large.microsPerUnit.toFixed(1)}`,
      times(time),
      verdict(time <= TIME_TARGET),
      `${mebibytes(small.bytes)} to ${mebibytes(large.bytes)}`,
      times(memory),
      verdict(memory <= factor),
    ];
  }),
);

const window = results.find(({ name }) => name === WINDOW);
if (window) {
  const { small, large } = window;
  const extraIds = large.rememberedIds - small.rememberedIds;
  if (extraIds <= 0) throw new Error("The larger window remembered no more ids.");
  const bytes = (large.bytes - small.bytes) / extraIds;
  const ids = `${whole(small.rememberedIds)} to ${whole(large.rememberedIds)}`;
  printTable(
    "Memory per remembered id: the extra memory of the larger window, over its extra ids.",
    ["Ids remembered", "Bytes per id", `At most ${BYTES_PER_ID_TARGET}`],
    [[ids, whole(bytes), verdict(bytes <= BYTES_PER_ID_TARGET)]],
  );
}
