// Which relays a Nostr list has been read from, down to its floor.

import type { RestitchError } from "../errors.ts";
import type { SubscriptionStatus } from "../types.ts";

/** A status hides the tokens in a URL's query. */
const isSameServer = (a: string, b: string): boolean => a.split("?")[0] === b.split("?")[0];

const liveIn = (status?: SubscriptionStatus): string[] =>
  status?.servers.filter(({ phase }) => phase === "live").map(({ url }) => url) ?? [];

export class Coverage {
  relays: string[] = [];
  /** Those that have been asked since they last came up. */
  #tried: string[] = [];

  /** The first load has come from the relays that are live now. */
  begin(status: SubscriptionStatus): void {
    [this.relays, this.#tried] = [liveIn(status), []];
  }

  /** The relays that are live, and whose events the list may lack. */
  late(status?: SubscriptionStatus): string[] {
    return liveIn(status).filter((url) => !this.relays.includes(url));
  }

  /** Whether one of those has come up since the last call. */
  hasNewcomer(status?: SubscriptionStatus): boolean {
    const tried = this.#tried;
    this.#tried = this.late(status);
    return this.#tried.some((url) => !tried.includes(url));
  }

  /** Returns false, and stays as it is, if no relay has answered the page. */
  notePage(
    status: SubscriptionStatus | undefined,
    unreachable: string[],
    isNewest: boolean,
  ): boolean {
    const asked = isNewest ? (status?.servers.map(({ url }) => url) ?? []) : this.relays;
    const answered = asked.filter((url) => !unreachable.some((other) => isSameServer(url, other)));
    if (answered.length === 0 && unreachable.length > 0) return false;
    this.relays = answered;
    return true;
  }
}

/** What a relay that has not answered said, if anything. */
export function lastErrorOf(
  status: SubscriptionStatus | undefined,
  relay: string,
): RestitchError | undefined {
  return status?.servers.find(({ url }) => isSameServer(url, relay))?.lastError;
}
