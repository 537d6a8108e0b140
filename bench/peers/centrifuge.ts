import { Centrifuge, type StreamPosition } from "centrifuge";
import type { OfficialFollower } from "../harness/contenders.ts";

export const follow: OfficialFollower<StreamPosition> = (job) => {
  const { origin, saved, save, onEvent, onGap } = job;
  const client = new Centrifuge(`${origin}/connection/websocket`);
  const ticks = client.newSubscription("tick", { since: saved });
  let epoch = "";
  ticks.on("subscribed", ({ wasRecovering, recovered, streamPosition }) => {
    epoch = streamPosition?.epoch ?? "";
    if (wasRecovering && !recovered) onGap("not recovered");
  });
  ticks.on("publication", ({ data, offset = 0 }) => {
    onEvent(data.n);
    save({ offset, epoch });
  });
  ticks.subscribe();
  client.connect();
};
