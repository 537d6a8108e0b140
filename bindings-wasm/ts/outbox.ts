import type { Channel } from "./channel.ts";

/** The writes that were made with `outbox: true` and are not settled yet. */
export class Outbox {
  readonly #channel: Channel;

  /** @internal */
  constructor(channel: Channel) {
    this.#channel = channel;
  }

  /** Drops every waiting write, whose callers get `cancelled`, and erases damaged records. */
  clear(): Promise<void> {
    return this.#channel.request("clearOutbox");
  }
}
