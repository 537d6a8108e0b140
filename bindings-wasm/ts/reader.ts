import type { Channel } from "./channel.ts";
import { Next } from "./core.ts";
import { fromThrown } from "./errors.ts";
import type { Consumer } from "./host/host.ts";
import { nextTurn } from "./host/turn.ts";
import { type BatchEvent, BatchItem, BatchReader, type ItemOwner } from "./items.ts";

/** Asks the core for one subscription's next item, and holds those that came ahead of their turns. */
export class Reader implements Consumer, ItemOwner {
  readonly #channel: Channel;
  readonly #sub: number;
  readonly #batches: BatchReader;
  readonly #held = new Map<number, BatchItem>();
  readonly #interrupter = new AbortController();
  #woken = false;
  #wake?: () => void;
  #waiting?: Promise<void>;
  /** Called for each item as it is taken. */
  onTaken?: (item: BatchItem) => void;
  /** What the handler last threw, as the cause of `handler-failed`. */
  lastThrown: unknown;
  /** The subscription's id may belong to a later reader by now. */
  detached = false;

  constructor(channel: Channel, sub: number, Event: typeof BatchEvent) {
    this.#channel = channel;
    this.#sub = sub;
    this.#batches = new BatchReader(this, Event);
  }

  get signal(): AbortSignal {
    return this.#interrupter.signal;
  }

  /** The next item; a promise when there is none yet; nothing at the end. */
  poll(): BatchItem | Promise<void> | undefined {
    for (;;) {
      const { core } = this.#channel.host;
      if (!core || this.detached) return undefined;
      const confirming = this.#channel.confirmNames?.();
      if (confirming) return confirming;
      this.#woken = false;
      let next: number;
      try {
        next = core.next(this.#sub);
      } catch (thrown) {
        throw fromThrown(thrown, this.lastThrown);
      }
      if (next >= 0) {
        const item = this.#held.get(next);
        this.#held.delete(next);
        return item;
      }
      if (next === Next.yield) return new Promise(nextTurn);
      if (next === Next.done) return undefined;
      if (!this.#woken) return (this.#waiting ??= new Promise((resolve) => (this.#wake = resolve)));
    }
  }

  ready(): void {
    this.#woken = true;
    this.#wake?.();
    this.#wake = this.#waiting = undefined;
  }

  taken(forgets: boolean, batch: Uint8Array, frames: unknown[]): void {
    if (forgets) this.#held.clear();
    for (const item of this.#batches.read(batch, frames)) {
      this.#held.set(BatchItem.tokenOf(item), item);
      this.onTaken?.(item);
    }
  }

  interrupt(): void {
    this.#interrupter.abort();
  }

  setKey(item: BatchItem, key: string): void {
    this.#channel.host.core?.setKey(this.#sub, BatchItem.tokenOf(item), key);
  }

  settle(token: number, outcome: number, message?: string): void {
    if (!this.detached) this.#channel.host.core?.settle(this.#sub, token, outcome, message);
  }

  checkpointText(steps: Uint8Array): string {
    return this.#channel.module.checkpointText(steps);
  }
}
