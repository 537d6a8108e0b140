// The NATS stream between the feeder and the workers, and the messages on it.
import { AckPolicy, DiscardPolicy, jetstreamManager, RetentionPolicy } from "@nats-io/jetstream";
import { connect, nanos, type NatsConnection } from "@nats-io/transport-node";
import type { GapItem } from "restitch";

export const STREAM = "posts";
export const GROUP = "workers";
export const EVENTS = "posts.event";
export const GAPS = "posts.gap";

/** Half of NATS's default limit on a message. A larger event becomes a gap, and blocks nothing. */
export const MAX_FRAME_BYTES = 512 << 10;

export type Gap = Pick<GapItem, "from" | "to" | "reason" | "suspected" | "server">;

/** Connects, and creates the stream and the group if they are missing. */
export async function openStream(url: string): Promise<NatsConnection> {
  const nats = await connect({ servers: url, maxReconnectAttempts: -1 });
  const manager = await jetstreamManager(nats);
  await manager.streams.add({
    name: STREAM,
    subjects: [EVENTS, GAPS],
    retention: RetentionPolicy.Workqueue,
    // A full stream refuses the feeder. By default it would drop events that no worker has had.
    max_bytes: 1 << 28,
    discard: DiscardPolicy.New,
    // A message whose id was seen this recently is dropped. That covers a feeder's restart.
    duplicate_window: nanos(120_000),
  });
  await manager.consumers.add(STREAM, {
    durable_name: GROUP,
    ack_policy: AckPolicy.Explicit,
    // After this long, a dead worker's messages go to another.
    ack_wait: nanos(5000),
  });
  return nats;
}
