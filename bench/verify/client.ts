// Follows a relay, and reports when the warm-up and then the burst have been delivered.
import { job, send } from "../../testkit/measure/parent.ts";
import { loadFollower } from "../harness/contenders.ts";

export interface Job {
  library: string;
  url: string;
  /** The counts of events at which to send the ids so far. */
  stages: number[];
}

const { library, url, stages } = job<Job>();
const follow = await loadFollower(library);
const ids: string[] = [];
await follow(url, (id) => {
  if (stages.includes(ids.push(id))) send(ids);
});
