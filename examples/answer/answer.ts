// A stand-in for a language model. It goes on writing whether or not anyone is reading.

import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const TEXT = `A stream breaks for dull reasons: a train enters a tunnel, a proxy grows bored, or you
press reload. So this server numbers each word that it writes, and keeps writing while you are away.
The page saves the text together with a checkpoint, which says how far it has read. When it comes
back, restitch sends the last number in the Last-Event-ID header, and the server starts with the
word after it. Count them if you like: 1 2 3 4 5 6 7 8 9 10. No word is missing, and none comes
twice. Had the server forgotten this answer, the page would have said so.`;

/** Each has the space that comes before it. */
export const WORDS: readonly string[] = TEXT.replaceAll("\n", " ").match(/ ?\S+/g)!;

/** It emits `grew` after each word. */
export class Answer extends EventEmitter {
  readonly words: string[] = [];

  get isComplete(): boolean {
    return this.words.length === WORDS.length;
  }

  async write(pause: () => Promise<unknown> = () => sleep(120)): Promise<void> {
    for (const word of WORDS) {
      await pause();
      this.words.push(word);
      this.emit("grew");
    }
  }
}
