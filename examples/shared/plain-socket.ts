import type { Filter, NostrEvent } from "restitch/nostr";
import { type Handler, type Phase, PROBE_MS, RETRY_MS, type Subscriber } from "./subscriber.ts";

const OVERLAP_SECONDS = 60;
/** A page cannot send pings, so it asks for an event that does not exist. */
const PROBE = JSON.stringify(["REQ", "probe", { ids: ["0".repeat(64)] }]);

/**
 * A careful hand-written reconnect loop. It redials, probes a silent link, asks again from a
 * minute before the newest event, moves that cursor only after EOSE, and drops repeats.
 */
export function plainSocket(relay: string, filter: Filter, handle: Handler): Subscriber {
  const seen = new Set<string>();
  let phase: Phase = "down";
  let newest = 0;
  let since = 0;
  let waiting = 0;
  let handling = Promise.resolve();
  let socket: WebSocket;
  let timer: ReturnType<typeof setTimeout>;

  function after(delayMs: number, run: () => void): void {
    clearTimeout(timer);
    timer = setTimeout(run, delayMs);
  }

  function close(): void {
    phase = "down";
    clearTimeout(timer);
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  }

  function redial(): void {
    close();
    after(RETRY_MS, dial);
  }

  function probe(): void {
    socket.send(PROBE);
    after(PROBE_MS, redial);
  }

  function receive([type, subscription, event]: [string, string, NostrEvent]): void {
    if (subscription !== "notes") return;
    if (type === "EOSE") phase = "live";
    if (type === "EVENT" && !seen.has(event.id)) {
      const arrival = phase === "live" ? "live" : "replayed";
      seen.add(event.id);
      newest = Math.max(newest, Math.min(event.created_at, Math.floor(Date.now() / 1000)));
      waiting++;
      handling = handling.then(() => handle(event, arrival)).finally(() => waiting--);
    }
    if (phase === "live") since = Math.max(0, newest - OVERLAP_SECONDS);
  }

  function dial(): void {
    socket = new WebSocket(relay);
    socket.onclose = redial;
    socket.onopen = () => {
      phase = "catching up";
      socket.send(JSON.stringify(["REQ", "notes", { ...filter, since }]));
      after(PROBE_MS, probe);
    };
    socket.onmessage = ({ data }) => {
      after(PROBE_MS, probe);
      receive(JSON.parse(data));
    };
  }

  dial();
  return { phase: () => phase, waiting: () => waiting, close };
}
