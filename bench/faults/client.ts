// Follows each of several relays with its own client of one library, and reports every delivery.
import { job, send } from "../../testkit/measure/parent.ts";
import { loadFollower } from "../harness/contenders.ts";

export interface Job {
  library: string;
  urls: string[];
}

export type Delivery = [url: string, id: string];

const { library, urls } = job<Job>();
const follow = await loadFollower(library);
await Promise.all(urls.map((url) => follow(url, (id) => send([url, id] satisfies Delivery))));
