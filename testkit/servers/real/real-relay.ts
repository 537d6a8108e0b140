import { BareClient } from "../../net/bare-client.ts";
import type { NostrEvent } from "../nostr/events.ts";
import type { RealServer } from "./real-server.ts";

export interface RealRelay extends RealServer {
  /** Resolves once the relay has every event, and throws if it refuses one. */
  publish(events: NostrEvent | NostrEvent[]): Promise<void>;
}

// Small enough that a relay's live queue, which overflows silently, keeps up.
const BATCH = 100;
const REPLY_TIMEOUT_MS = 60_000;

/** `batchSize` events are sent before their answers are awaited. */
export function asRelay(server: RealServer, batchSize = BATCH): RealRelay {
  return { ...server, publish: (events) => publish(server.url, [events].flat(), batchSize) };
}

async function publish(url: string, events: NostrEvent[], batchSize: number): Promise<void> {
  const client = await BareClient.open(url);
  try {
    for (let start = 0; start < events.length; start += batchSize) {
      const batch = events.slice(start, start + batchSize);
      for (const event of batch) client.send(["EVENT", event]);
      for (let answered = 0; answered < batch.length;) {
        const frame = await client.next(REPLY_TIMEOUT_MS);
        const [type, , accepted, detail] = frame;
        if (type === "AUTH") continue;
        if (type !== "OK" || !(accepted || String(detail).startsWith("duplicate"))) {
          throw new Error(`${url} refused an event: ${JSON.stringify(frame)}`);
        }
        answered++;
      }
    }
  } finally {
    client.close();
  }
}
