import type { Channel } from "./channel.ts";
import { Step } from "./core.ts";
import { fromThrown } from "./errors.ts";
import type { Consumer } from "./host/host.ts";
import { nextTurn } from "./host/turn.ts";
import { type BatchEvent, BatchItem, type ItemOwner, readBatch } from "./items.ts";

/** Follows the core's steps for one subscription, holding the items that it has taken. */
export class Reader implements Consumer, ItemOwner {
  readonly #channel: Channel;
  readonly #sub: number;
  readonly #Event: typeof BatchEvent;
  readonly #held = new Map<number, BatchItem>();
  readonly #interrupter = new AbortController();
  #taken: BatchItem[] = [];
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
    this.#Event = Event;
  }

  get signal(): AbortSignal {
    return this.#interrupter.signal;
  }

  /** The next item; a promise when there is none yet; nothing at the end. */
  poll(): BatchItem | Promise<void> | undefined {
    for (;;) {
      const { core } = this.#channel.host;
      if (!core || this.detached) return undefined;
      this.#woken = false;
      let step: number;
      try {
        step = core.step(this.#sub);
      } catch (thrown) {
        throw fromThrown(thrown, this.lastThrown);
      }
      if (step >= 0) {
        const item = this.#held.get(step);
        this.#held.delete(step);
        return item;
      } else if (step === Step.take) {
        core.take(this.#sub);
        for (const item of this.#taken.splice(0)) {
          this.#held.set(BatchItem.tokenOf(item), item);
          this.onTaken?.(item);
        }
      } else if (step === Step.forget) {
        this.#held.clear();
      } else if (step === Step.yield) {
        return new Promise(nextTurn);
      } else if (step === Step.done) {
        return undefined;
      } else if (!this.#woken) {
        return (this.#waiting ??= new Promise((resolve) => (this.#wake = resolve)));
      }
    }
  }

  ready(): void {
    this.#woken = true;
    this.#wake?.();
    this.#wake = this.#waiting = undefined;
  }

  taken(batch: Uint8Array): void {
    this.#taken = readBatch(this, this.#Event, batch);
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

  checkpointText(checkpoint: Uint8Array): string {
    return this.#channel.module.checkpointText(checkpoint);
  }
}
