// A WebSocket class that puts another Nostr library on top of a restitch client.

import { checkFunctions, invalid } from "../errors.ts";
import { REPLACED, runtimeWebSocket } from "../host/create-socket.ts";
import type { GapItem } from "../types.ts";
import type { NostrClient } from "./client.ts";
import type { Filter } from "./types.ts";
import { Challenges } from "./websocket/challenges.ts";
import { RelaySession } from "./websocket/session.ts";
import { LocalSocket } from "./websocket/socket.ts";

export interface WebSocketOverOptions {
  /** Hears of events that may be missing, which NIP-01 has no message for. Without it, each gap is logged. */
  onGap?(gap: GapItem, request: { id: string; filters: Filter[] }): void;
}

function logGap({ server, from, to, reason }: GapItem): void {
  console.warn(`restitch: events on ${server} from ${from} to ${to} may be missing (${reason})`);
}

/** Each socket of this class speaks NIP-01 for the relay at its URL, and stays open through outages. */
export function webSocketOver(
  client: NostrClient,
  options?: WebSocketOverOptions,
): typeof WebSocket {
  if (typeof client?.standIn !== "function") {
    throw invalid("client", "must be from restitch/nostr; is an `await` missing?");
  }
  checkFunctions({ onGap: options?.onGap });
  const challenges = client.standIn(() => new Challenges((url) => client.normalizeUrl(url)));
  const setup = { client, challenges, onGap: options?.onGap ?? logGap };
  class RelaySocket extends LocalSocket {
    constructor(url: string | URL) {
      const relay = client.normalizeUrl(url);
      super(String(url), (line) => new RelaySession(setup, relay, line));
    }
  }
  return Object.assign(RelaySocket, {
    [REPLACED]: runtimeWebSocket(),
  }) as unknown as typeof WebSocket;
}
