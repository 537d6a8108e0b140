import { JetstreamSubscription } from "@atcute/jetstream";
import type { JetstreamReader } from "../harness/contenders.ts";

export const read: JetstreamReader = async ({ url, startUs, handle }) => {
  const events = new JetstreamSubscription({ url, cursor: startUs, validateEvents: false });
  for await (const event of events) {
    if (event.kind !== "commit") continue;
    if (!handle("record" in event.commit ? event.commit.record : undefined)) break;
  }
};
