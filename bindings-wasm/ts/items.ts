// Items, read from the batches that `src/batch.rs` writes. Nothing is decoded until it is used.

import { Outcome } from "./core.ts";
import { type CoreError, fromCore } from "./errors.ts";
import type { Source } from "./types.ts";

const KINDS = ["event", "gap", "caughtUp", "result"] as const;
const SOURCES = ["initial", "live", "replay", "refresh", "journal"] as const;
const Part = { id: 0, server: 1, topic: 2, cursor: 3, step: 4, payload: 5, end: 6 } as const;
const LENGTHS_AT = 16;
const HEADER_BYTES = 40;

/** Small batches share a buffer, since making one for each costs as much as parsing an event. */
const SLAB_BYTES = 16_384;

let decoder: TextDecoder | undefined;
let slab: Uint8Array | undefined;
let slabUsed = 0;

/** What an item that is not an event needs beyond its JSON. */
interface Fields {
  error?: CoreError;
  topics?: string[];
}

export interface ItemOwner {
  settle(token: number, outcome: number): void;
  checkpointText(steps: Uint8Array): string;
}

/** What an item adds to the checkpoint of the item before. A step with no `previous` stands alone. */
interface CheckpointStep {
  bytes: Uint8Array;
  start: number;
  length: number;
  previous: CheckpointStep | undefined;
}

/** The bytes of a step and of those that it builds on, oldest first. */
function joinSteps(last: CheckpointStep): Uint8Array {
  const steps = [];
  for (let step: CheckpointStep | undefined = last; step; step = step.previous) steps.push(step);
  const joined = new Uint8Array(steps.reduce((sum, step) => sum + step.length, 0));
  let at = joined.length;
  for (const { bytes, start, length } of steps) {
    joined.set(bytes.subarray(start, start + length), (at -= length));
  }
  return joined;
}

function readUint32(bytes: Uint8Array, at: number): number {
  return bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24);
}

function lengthOf(batch: Uint8Array, at: number, part: number): number {
  return readUint32(batch, at + LENGTHS_AT + 4 * part);
}

function startOf(batch: Uint8Array, at: number, part: number): number {
  let start = at + HEADER_BYTES;
  for (let before = 0; before < part; before++) start += lengthOf(batch, at, before);
  return start;
}

export class BatchItem {
  readonly type: (typeof KINDS)[number];
  readonly source: Source;
  readonly redelivered: boolean;
  readonly #owner: ItemOwner;
  readonly #batch: Uint8Array;
  readonly #at: number;
  readonly #token: number;
  readonly #step: CheckpointStep;

  constructor(owner: ItemOwner, batch: Uint8Array, at: number, step: CheckpointStep) {
    this.type = KINDS[batch[at + 12]!]!;
    this.source = SOURCES[batch[at + 13]!]!;
    this.redelivered = batch[at + 14] === 1;
    this.#owner = owner;
    this.#batch = batch;
    this.#at = at;
    this.#step = step;
    this.#token = (readUint32(batch, at) >>> 0) + readUint32(batch, at + 4) * 2 ** 32;
  }

  static tokenOf(item: BatchItem): number {
    return item.#token;
  }

  static attemptOf(item: BatchItem): number {
    return readUint32(item.#batch, item.#at + 8);
  }

  static has(item: BatchItem, part: keyof typeof Part): boolean {
    return lengthOf(item.#batch, item.#at, Part[part]) > 0;
  }

  static text(item: BatchItem, part: keyof typeof Part): string {
    const start = startOf(item.#batch, item.#at, Part[part]);
    const length = lengthOf(item.#batch, item.#at, Part[part]);
    decoder ??= new TextDecoder("utf-8", { ignoreBOM: true });
    return decoder.decode(item.#batch.subarray(start, start + length));
  }

  get checkpoint(): string {
    return this.#owner.checkpointText(joinSteps(this.#step));
  }

  ack(): void {
    this.#owner.settle(this.#token, Outcome.ack);
  }

  discard(): void {
    this.#owner.settle(this.#token, Outcome.discard);
  }
}

/** Gives an event the frame that the host has kept in place of its payload. */
export const TAKE_FRAME: unique symbol = /* @__PURE__ */ Symbol();

export class BatchEvent extends BatchItem {
  #event: unknown;

  [TAKE_FRAME]?(frame: unknown): void;

  get event(): unknown {
    return (this.#event ??= JSON.parse(this.raw));
  }

  get raw(): string {
    return BatchItem.text(this, "payload");
  }

  get id(): string {
    return BatchItem.text(this, "id");
  }

  get server(): string {
    return BatchItem.text(this, "server");
  }

  /** Getters do not show in logs by themselves. */
  toJSON(): object {
    const { type, id, source, redelivered, server, event } = this;
    return { type, id, source, redelivered, server, event };
  }

  [Symbol.for("nodejs.util.inspect.custom")](): object {
    return this.toJSON();
  }
}

/** Reads one consumer's batches, which must come in order, since each checkpoint builds on the last. */
export class BatchReader {
  readonly #owner: ItemOwner;
  readonly #Event: typeof BatchEvent;
  #lastStep?: CheckpointStep;

  constructor(owner: ItemOwner, Event: typeof BatchEvent) {
    this.#owner = owner;
    this.#Event = Event;
  }

  read(lent: Uint8Array, frames: unknown[]): BatchItem[] {
    if (!slab || slabUsed + lent.length > slab.length) {
      [slab, slabUsed] = [new Uint8Array(Math.max(SLAB_BYTES, lent.length)), 0];
    }
    const [batch, first] = [slab, slabUsed];
    batch.set(lent, first);
    slabUsed += lent.length;

    const items = [];
    let nextFrame = 0;
    for (let at = first; at < slabUsed; at = startOf(batch, at, Part.end)) {
      const step = (this.#lastStep = this.#readStep(batch, at));
      if (KINDS[batch[at + 12]!] === "event") {
        const event = new this.#Event(this.#owner, batch, at, step);
        if (lengthOf(batch, at, Part.payload) === 0) event[TAKE_FRAME]?.(frames[nextFrame++]);
        items.push(event);
        continue;
      }
      const item = new BatchItem(this.#owner, batch, at, step);
      const fields = JSON.parse(BatchItem.text(item, "payload")) as Fields;
      if (item.type === "caughtUp") fields.topics ??= [];
      items.push(Object.assign(item, fields, fields.error && { error: fromCore(fields.error) }));
    }
    return items;
  }

  #readStep(batch: Uint8Array, at: number): CheckpointStep {
    const start = startOf(batch, at, Part.step);
    const length = lengthOf(batch, at, Part.step);
    const previous = batch[at + 15] === 1 ? undefined : this.#lastStep;
    if (!previous) return { bytes: batch, start, length, previous };
    if (length === 0) return previous;
    // A copy, or a long chain would keep all of its events in memory.
    return { bytes: batch.slice(start, start + length), start: 0, length, previous };
  }
}
