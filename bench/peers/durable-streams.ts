import { stream } from "@durable-streams/client";
import type { OfficialFollower } from "../harness/contenders.ts";

export const follow: OfficialFollower<string> = async (job) => {
  const { origin, saved, save, onEvent } = job;
  const response = await stream<{ n: number }>({
    url: `${origin}/tick`,
    offset: saved,
    live: true,
    onError: () => ({}),
  });
  response.subscribeJson((batch) => {
    for (const { n } of batch.items) onEvent(n);
    save((job.saved = batch.offset));
  });
  // A body that breaks off ends the read with an error, and the app goes on from its offset.
  await response.closed.catch(() => follow(job));
};
