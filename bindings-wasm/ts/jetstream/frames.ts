// Parses each frame once, for the core and for the app. The core gets only the fields that it has asked for,
// a batch at a time, and asks for the text of any frame that those do not explain.

import type { JetstreamCore } from "../core.ts";
import type { CoreTarget } from "../host/host.ts";
import type { Message } from "../host/inbound.ts";
import { isBun } from "../host/runtime.ts";
import type { Translator } from "../host/socket.ts";
import { nextTurn } from "../host/turn.ts";
import { toUtf8 } from "../host/utf8.ts";

const MOST_FRAMES = 128;
const MOST_LENGTH = 256 << 10;
/** A frame's length, its brackets and the two numbers that the core asks for. */
const NUMBERS_IN_A_ROW = 4;
const [TEXT_END, FRAME_END] = ["\x1f", "\x1e"];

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
  /** Bun runs microtasks after each message, and the others after each read. */
  readonly #later = isBun() ? nextTurn : queueMicrotask.bind(globalThis);
  #frames: Frame[] = [];
  #texts = "";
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
    let [at, texts] = [this.#frames.length * NUMBERS_IN_A_ROW, this.#texts];
    this.#numbers[at++] = text.length;
    this.#numbers[at++] = count(text, "{") + count(text, "[");
    for (const path of this.#numberPaths) {
      const number = valueAt(value, path);
      this.#numbers[at++] = typeof number === "number" ? number : NaN;
    }
    for (const path of this.#textPaths) {
      const field = valueAt(value, path);
      texts += typeof field === "string" ? field + TEXT_END : TEXT_END;
    }
    this.#texts = texts + FRAME_END;
    this.#length += text.length;
    this.#frames.push({ text, value, eventText: this.#eventText });
  }

  flush(): void {
    const [frames, texts] = [this.#frames, this.#texts];
    if (frames.length === 0) return;
    [this.#frames, this.#texts, this.#length] = [[], "", 0];
    const numbers = this.#numbers.subarray(0, frames.length * NUMBERS_IN_A_ROW);
    this.#core.parsed(this.#socket, frames, toUtf8(texts), numbers);
  }

  stop(): void {
    [this.#frames, this.#isStopped] = [[], true];
  }

  encode(text: string): string {
    return text;
  }
}
