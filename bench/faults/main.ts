// Nostr events lost, duplicated and downloaded again after each kind of fault, beside five peers.
// It counts and does not time, so all trials run at once.
import { writeFileSync } from "node:fs";
import { Child } from "../../testkit/measure/child.ts";
import { flags, printTable, verdict, whole } from "../../testkit/measure/report.ts";
import { chart, type Column } from "./chart.ts";
import type { Delivery, Job } from "./client.ts";
import { FAULTS, type Fault } from "./faults.ts";
import { CAP, HISTORY, OUTAGE_SECONDS, Trial, type Outcome } from "./trial.ts";

const CLIENT = new URL("client.ts", import.meta.url);
const SHORT_OUTAGE_EVENTS = 100;
const SET_UP = {
  restitch: "Defaults",
  "nostr-tools": "`SimplePool` with `enableReconnect` and `enablePing`",
  "rx-nostr": "A forward request with `uniq()`, and exponential retry without a limit",
  applesauce:
    "`RelayPool.subscription` with `enablePing`, and endless `reconnect` and `resubscribe`",
  NDK: "`closeOnEose: false`, with the outbox model off. It reconnects by default",
  partysocket: "Defaults, sending the REQ on each open. It knows no Nostr, so it drops no copies",
};
const LIBRARIES = Object.keys(SET_UP);

const options = flags({ missed: 1200, patience: 65, only: "", chart: "docs/benchmarks.svg" });
const faults = FAULTS.filter(({ name }) => name.includes(options.only));
if (faults.length === 0) throw new Error(`No fault's name has "${options.only}" in it.`);
const missedIn = (fault: Fault) => (fault.long ? options.missed : SHORT_OUTAGE_EVENTS);

async function enter(library: string) {
  const trials = await Promise.all(faults.map(() => Trial.start()));
  const job: Job = { library: library.toLowerCase(), urls: trials.map(({ url }) => url) };
  const client = new Child<Delivery>(CLIENT, job);
  client.listen(([url, id]) => trials[job.urls.indexOf(url)]?.deliver(id));
  await Promise.all(trials.map((trial) => trial.warmUp())).catch((cause) => {
    throw new Error(`${library} did not work before any fault.`, { cause });
  });
  return { client, trials };
}

const entrants = await Promise.all(LIBRARIES.map(enter));
const columns: Column[] = await Promise.all(
  faults.map(async (fault, at) => {
    const missed = missedIn(fault);
    const runs = entrants.map(({ trials }) =>
      (trials[at] as Trial).run(fault, missed, options.patience * 1000),
    );
    return { fault: fault.name, missed, outcomes: await Promise.all(runs) };
  }),
);
for (const { client, trials } of entrants) {
  await client.stop();
  await Promise.all(trials.map((trial) => trial.close()));
}

const counts = ({ lost, duplicated, downloadedAgain }: Outcome) =>
  [lost, duplicated, downloadedAgain].map(whole).join(" / ");
const comeback = ({ backAfterMs }: Outcome) =>
  backAfterMs === undefined ? `over ${options.patience}` : (backAfterMs / 1000).toFixed(1);
const clean = (outcome?: Outcome) => outcome?.lost === 0 && outcome.duplicated === 0;

printTable(
  `Events lost / duplicated / downloaded again. Each client follows \`{ kinds: [1] }\` and has ` +
    `${HISTORY} stored events and a live one, then the link is down for ${OUTAGE_SECONDS} s. The ` +
    `relay returns at most ${CAP} events for a request. An event is lost if it has not come ` +
    `${options.patience} s after the link is back.`,
  ["Fault", "Missed", ...LIBRARIES, "Target: 0 lost, 0 duplicated"],
  columns.map(({ fault, missed, outcomes }) => [
    fault,
    whole(missed),
    ...outcomes.map(counts),
    verdict(clean(outcomes[0])),
  ]),
);
printTable(
  "Seconds from the link's return to the next subscription, in one trial each.",
  ["Fault", ...LIBRARIES],
  columns.map(({ fault, outcomes }) => [fault, ...outcomes.map(comeback)]),
);
printTable("How each was set up.", ["Library", "Set-up"], Object.entries(SET_UP));
writeFileSync(options.chart, chart(LIBRARIES, columns, options.patience));
