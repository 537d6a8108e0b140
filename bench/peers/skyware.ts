import { Jetstream } from "@skyware/jetstream";
import type { JetstreamReader } from "../harness/contenders.ts";

export const read: JetstreamReader = ({ url, startUs, handle }) =>
  new Promise((resolve) => {
    // Without `endpoint` it dials Bluesky.
    const stream = new Jetstream({ endpoint: url, cursor: startUs });
    stream.on("commit", ({ commit }) => {
      if (handle("record" in commit ? commit.record : undefined)) return;
      stream.close();
      resolve();
    });
    stream.start();
  });
