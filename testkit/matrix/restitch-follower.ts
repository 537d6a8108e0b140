// restitch in a trial, with every option at its default.

import { job, sayEvent, sayGap } from "./follower.ts";
import { connect } from "restitch/custom";
import { sqliteStore } from "restitch/sqlite";
import { numberOf, SET_UPS } from "./set-ups.ts";

const setUp = SET_UPS[job.preset];
const store = job.stateFile ? await sqliteStore(job.stateFile) : undefined;
const client = await connect({ ...setUp.options(job.origin), store });

await Promise.all(
  job.topics.map((topic) =>
    client.subscribe(topic, { name: store && topic, values: setUp.values?.(topic) }).run((item) => {
      if (item.type === "event") sayEvent(topic, numberOf(item.event), item.redelivered);
      if (item.type === "gap") sayGap(topic, item.reason);
    }),
  ),
);
