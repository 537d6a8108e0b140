// The app's part of a server whose library leaves replay to the app.

import { EventEmitter, once } from "node:events";
import type { Life } from "./host.ts";

export interface Entry {
  topic: string;
  n: number;
}

export const UNKNOWN_CURSOR = "unknown cursor";

/** Events in order. The cursor of each is its `n`. */
export class History {
  readonly #entries: Entry[] = [];
  readonly #ended = new Set<string>();
  readonly #followers = new Set<{ topic: string | undefined }>();
  readonly #changes = new EventEmitter().setMaxListeners(0);

  readonly life: Life = {
    publish: (topic, n) => {
      this.#entries.push({ topic, n });
      this.#changes.emit("change");
    },
    listeners: (topic) =>
      [...this.#followers].filter((follower) => (follower.topic ?? topic) === topic).length,
    end: (topic) => {
      this.#ended.add(topic);
      this.#changes.emit("change");
    },
  };

  /** Where a reader goes on after `cursor`: at the end without one, and nowhere if it is unknown. */
  placeAfter(cursor: string | number | null | undefined): number | undefined {
    if (cursor == null) return this.#entries.length;
    const at = this.#entries.findIndex(({ n }) => String(n) === String(cursor));
    return at < 0 ? undefined : at + 1;
  }

  /** Whether a reader at `place` has had all that will ever come. */
  isOver(place: number, topic?: string): boolean {
    const hasEnded = topic === undefined ? this.#ended.size > 0 : this.#ended.has(topic);
    return hasEnded && place >= this.#entries.length;
  }

  /** The entries from `place` on, of one topic or of all, until it ends or `signal` aborts. */
  async *follow(place: number, signal: AbortSignal, topic?: string): AsyncGenerator<Entry> {
    const follower = { topic };
    this.#followers.add(follower);
    try {
      while (!signal.aborted && !this.isOver(place, topic)) {
        const entry = this.#entries[place];
        if (!entry) {
          await once(this.#changes, "change", { signal }).catch(() => {});
          continue;
        }
        place++;
        if ((topic ?? entry.topic) === entry.topic) yield entry;
      }
    } finally {
      this.#followers.delete(follower);
    }
  }
}
