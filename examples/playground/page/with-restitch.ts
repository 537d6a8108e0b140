import { connect, type Filter, type GapItem } from "restitch/nostr";
import { type Handler, PROBE_MS, RETRY_MS, type Subscriber } from "../../shared/subscriber.ts";

export async function withRestitch(
  relay: string,
  filter: Filter,
  handle: Handler,
  onGap: (gap: GapItem) => void,
  onFailure: (error: unknown) => void,
): Promise<Subscriber> {
  const client = await connect({
    relays: [relay],
    retry: { initialDelayMs: RETRY_MS, maxDelayMs: RETRY_MS, restartSpreadMs: RETRY_MS },
    watchdog: { probeAfterMs: PROBE_MS, probeTimeoutMs: PROBE_MS },
    buffer: { maxItems: 1000 },
    // This relay serves no NIP-11 document.
    limits: { fetch: false },
    // It has NIP-77, which would recover even a crowded second and leave no gap to show.
    repair: { reconcile: false },
  });

  const notes = client.subscribe(filter);
  notes
    .run(async (item) => {
      if (item.type === "gap") onGap(item);
      if (item.type === "event") {
        await handle(item.event, item.source === "live" ? "live" : "replayed");
      }
    })
    .catch(onFailure);

  return {
    phase() {
      const { state, catchUp } = client.status.get();
      if (catchUp.throttled > 0) return "catching up";
      if (state !== "connected") return "down";
      return catchUp.behind > 0 ? "catching up" : "live";
    },
    waiting: () => notes.stats().buffered,
    close: () => void client.close().catch(onFailure),
  };
}
