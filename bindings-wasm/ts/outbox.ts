import { type Channel, splitSignal } from "./channel.ts";
import { checkFunctions, type RestitchError } from "./errors.ts";

/** What every protocol tells of a write that waits. */
export interface WaitingWrite {
  /** For Nostr, the event's id. */
  readonly id: string;
  /** Unix milliseconds. */
  readonly queuedAt: number;
  /** A server may have it already. */
  readonly sent: boolean;
}

interface List<W> {
  version: unknown;
  writes: W[];
}

/** The writes that were made with `outbox: true` and are not settled yet. */
export class Outbox<W extends WaitingWrite = WaitingWrite, R = unknown> {
  readonly #channel: Channel;

  /** @internal */
  constructor(channel: Channel) {
    this.#channel = channel;
  }

  #listAfter(after?: unknown, signal?: AbortSignal): Promise<List<W>> {
    return this.#channel.request("listOutbox", { after }, signal);
  }

  /** Oldest first, with those of earlier runs. */
  async list(): Promise<W[]> {
    return (await this.#listAfter()).writes;
  }

  /** Calls the listener with the list, and again after each change. Returns the way to stop. */
  watch(listener: (writes: W[]) => void): () => void {
    checkFunctions({ listener: listener ?? false });
    const stop = new AbortController();
    const follow = async (): Promise<void> => {
      let version: unknown;
      for (;;) {
        const list = await this.#listAfter(version, stop.signal);
        version = list.version;
        // A listener that throws must not end the watch.
        queueMicrotask(() => stop.signal.aborted || listener(list.writes));
      }
    };
    follow().catch((error: RestitchError) => {
      if (error.code !== "cancelled" && error.code !== "closed") this.#channel.host.tell(error);
    });
    return () => stop.abort();
  }

  /** The final result of a write that is in the outbox, or has just left it. */
  async result(id: string, options?: { signal?: AbortSignal }): Promise<R> {
    return this.#channel.request("awaitWrite", { id }, splitSignal(options)[0]);
  }

  /** Drops one write. Resolves with whether it was still waiting. */
  cancel(id: string): Promise<boolean> {
    return this.#channel.request("cancelWrite", { id });
  }

  /** Drops every waiting write, whose callers get `cancelled`, and erases damaged records. */
  clear(): Promise<void> {
    return this.#channel.request("clearOutbox");
  }
}
