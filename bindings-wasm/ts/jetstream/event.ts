// An event whose frame the host may have parsed already.

import { BatchEvent, BatchItem, TAKE_FRAME } from "../items.ts";
import type { Frame } from "./frames.ts";

/** In the order that `raw` has them. */
const COMMIT_FIELDS = ["rev", "operation", "collection", "rkey", "record", "cid"];

/** A v2 commit in the shape that the other wires have. */
function reshape(frame: unknown, timeUs: number): object {
  const { payload } = frame as { payload: Record<string, unknown> };
  const commit: Record<string, unknown> = {};
  for (const field of COMMIT_FIELDS) if (payload[field] != null) commit[field] = payload[field];
  const { did, seq } = payload;
  return typeof seq === "number"
    ? { did, time_us: timeUs, cursor: seq, kind: "commit", commit }
    : { did, time_us: timeUs, kind: "commit", commit };
}

export class FrameEvent extends BatchEvent {
  #frame?: Frame;
  #parsed: unknown;
  #event: unknown;

  override [TAKE_FRAME](frame: Frame): void {
    this.#frame = frame;
    this.#parsed = frame.value;
    frame.value = undefined;
  }

  /** Only an event from a v2 frame has its time there. */
  get #isReshaped(): boolean {
    return BatchItem.has(this, "cursor");
  }

  override get event(): unknown {
    if (!this.#parsed) return super.event;
    if (!this.#isReshaped) return this.#parsed;
    return (this.#event ??= reshape(this.#parsed, Number(BatchItem.text(this, "cursor"))));
  }

  override get raw(): string {
    if (!this.#frame) return super.raw;
    const { text, eventText } = this.#frame;
    return this.#isReshaped ? eventText(text) : text;
  }
}
