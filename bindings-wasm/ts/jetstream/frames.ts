// Parses each frame once, for the core and for the app. The core gets only the fields that it has asked for,
// a batch at a time, and asks for the text of any frame that those do not explain.

import type { JetstreamCore } from "../core.ts";
import type { CoreTarget } from "../host/host.ts";
import type { Message } from "../host/inbound.ts";
import { isBun } from "../host/runtime.ts";
import type { Translator } from "../host/socket.ts";
import { nextTurn } from "../host/turn.ts";

const MOST_FRAMES = 128;
const MOST_LENGTH = 256 << 10;
/** Where a frame's texts end, its length, its brackets, and the two numbers that the core asks for. */
const NUMBERS_IN_A_ROW = 5;
/** A frame with more, which is rare, goes as text. */
const MOST_TEXT_BYTES = 512;
const TEXT_END = 0x1f;

export interface Frame {
  readonly text: string;
  /** The first item to take the frame takes this too, since the app may change it. */
  value: unknown;
  /** Gives the text of a frame's event. */
  readonly eventText: (frame: string) => string;
}

type Fields = Record<string, unknown> | null | undefined;

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The core says what is wrong with it.
    return undefined;
  }
}

function valueAt(value: unknown, path: string[]): unknown {
  for (let at = 0; at < path.length; at++) value = (value as Fields)?.[path[at]!];
  return value;
}

function count(text: string, character: string): number {
  let found = 0;
  for (let at = -1; (at = text.indexOf(character, at + 1)) >= 0;) found++;
  return found;
}

/** As an object's keys they are interned, which makes each lookup quicker. */
const toPath = (field: string): string[] =>
  field.split(".").map((key) => Object.keys({ [key]: 0 })[0]!);

export class FrameParser implements Translator {
  readonly #core: JetstreamCore;
  readonly #socket: number;
  readonly #textPaths: string[][];
  readonly #numberPaths: string[][];
  readonly #eventText: Frame["eventText"];
  readonly #numbers = new Float64Array(MOST_FRAMES * NUMBERS_IN_A_ROW);
  readonly #texts = new Uint8Array(MOST_FRAMES * MOST_TEXT_BYTES);
  /** Bun runs microtasks after each message, and the others after each read. */
  readonly #later = isBun() ? nextTurn : queueMicrotask.bind(globalThis);
  #frames: Frame[] = [];
  #textBytes = 0;
  #length = 0;
  #isDue = false;
  #isStopped = false;

  constructor(
    core: JetstreamCore,
    socket: number,
    { texts, numbers }: NonNullable<CoreTarget["fields"]>,
    eventText: Frame["eventText"],
  ) {
    [this.#core, this.#socket, this.#eventText] = [core, socket, eventText];
    [this.#textPaths, this.#numberPaths] = [texts.map(toPath), numbers.map(toPath)];
  }

  readonly receive = (message: Message): void => {
    if (typeof message !== "string") {
      this.flush();
      return this.#isStopped ? undefined : this.#core.binary(this.#socket, message);
    }
    this.#add(message);
    if (this.#frames.length === MOST_FRAMES || this.#length >= MOST_LENGTH) return this.flush();
    if (!this.#isDue) this.#later(this.#flushDue);
    this.#isDue = true;
  };

  readonly #flushDue = (): void => {
    this.#isDue = false;
    this.flush();
  };

  #add(text: string): void {
    const value = parse(text);
    let at = this.#frames.length * NUMBERS_IN_A_ROW;
    this.#numbers[at++] = this.#textBytes = this.#writeTexts(value, this.#textBytes);
    this.#numbers[at++] = text.length;
    this.#numbers[at++] = count(text, "{") + count(text, "[");
    for (const path of this.#numberPaths) {
      const number = valueAt(value, path);
      this.#numbers[at++] = typeof number === "number" ? number : NaN;
    }
    this.#length += text.length;
    this.#frames.push({ text, value, eventText: this.#eventText });
  }

  /** Returns where they end. It writes none unless all are printable ASCII, which needs no encoder. */
  #writeTexts(value: unknown, start: number): number {
    const bytes = this.#texts;
    let end = start;
    for (const path of this.#textPaths) {
      const field = valueAt(value, path);
      const text = typeof field === "string" ? field : "";
      if (end + text.length >= start + MOST_TEXT_BYTES) return start;
      for (let at = 0; at < text.length; at++) {
        const code = text.charCodeAt(at);
        if (code <= TEXT_END || code > 0x7e) return start;
        bytes[end++] = code;
      }
      bytes[end++] = TEXT_END;
    }
    return end;
  }

  flush(): void {
    const frames = this.#frames;
    if (frames.length === 0) return;
    const texts = this.#texts.subarray(0, this.#textBytes);
    const numbers = this.#numbers.subarray(0, frames.length * NUMBERS_IN_A_ROW);
    [this.#frames, this.#textBytes, this.#length] = [[], 0, 0];
    this.#core.parsed(this.#socket, frames, texts, numbers);
  }

  stop(): void {
    [this.#frames, this.#isStopped] = [[], true];
  }

  encode(text: string): string {
    return text;
  }
}
