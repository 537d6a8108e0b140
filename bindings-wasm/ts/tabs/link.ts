// Calls between two tabs. Each pair has a BroadcastChannel of its own, so that nothing which is meant for
// others piles up in a frozen tab. A page that a debugger has stopped misses messages, so they are numbered,
// and a link closes when one is missing.

import { cancelled, type CoreError, fromCore, messageOf, RestitchError } from "../errors.ts";

/** Answers the other side's call. The signal aborts if that gives up on it. */
export type Answer = (name: string, args: never, signal: AbortSignal) => unknown;

type Message =
  | { ask: number; name: string; args: unknown }
  | { cancel: number }
  | { answer: number; value?: unknown; error?: CoreError }
  | { echo: boolean }
  | { bye: true };

const MOST_ECHOES = 5;

/** A call's error when the other side has gone, and may or may not have acted on it. */
export class Gone extends Error {}

/** An app's callback may throw anything. */
function toPlain(thrown: unknown): CoreError {
  if (thrown instanceof RestitchError) return thrown.toJSON() as CoreError;
  return { code: "host-failed", message: messageOf(thrown) };
}

export class Link {
  readonly #channel: BroadcastChannel;
  readonly #answer: Answer;
  readonly #asked = new Map<
    number,
    { resolve(value: never): void; reject(error: unknown): void }
  >();
  readonly #answering = new Map<number, AbortController>();
  readonly #closing = new AbortController();
  readonly closed: AbortSignal = this.#closing.signal;
  #lastId = 0;
  #sent = 0;
  #received = 0;
  #unansweredEchoes = 0;

  constructor(name: string, answer: Answer) {
    this.#channel = new BroadcastChannel(name);
    this.#answer = answer;
    this.#channel.onmessage = ({ data: [number, message] }) =>
      number === ++this.#received ? this.#receive(message) : this.close();
  }

  #post(message: Message): void {
    if (!this.closed.aborted) this.#channel.postMessage([++this.#sent, message]);
  }

  async ask<T = void>(name: string, args?: unknown, signal?: AbortSignal): Promise<T> {
    if (signal?.aborted) throw cancelled(signal);
    if (this.closed.aborted) throw new Gone();
    const id = ++this.#lastId;
    const cancel = (): void => {
      this.#post({ cancel: id });
      this.#asked.get(id)?.reject(cancelled(signal!));
    };
    signal?.addEventListener("abort", cancel);
    try {
      return await new Promise<T>((resolve, reject) => {
        this.#asked.set(id, { resolve, reject });
        this.#post({ ask: id, name, args });
      });
    } finally {
      this.#asked.delete(id);
      signal?.removeEventListener("abort", cancel);
    }
  }

  /** A call whose answer does not matter. */
  tell(name: string, args?: unknown): void {
    this.#post({ ask: 0, name, args });
  }

  /** Call now and then. It finds a missing last message, and another side that has gone unnoticed. */
  check(): void {
    if (this.#unansweredEchoes++ < MOST_ECHOES) this.#post({ echo: true });
    else this.close();
  }

  #receive(message: Message): void {
    this.#unansweredEchoes = 0;
    if ("echo" in message) return message.echo ? this.#post({ echo: false }) : undefined;
    if ("ask" in message) return void this.#serve(message.ask, message.name, message.args);
    if ("cancel" in message) return this.#answering.get(message.cancel)?.abort();
    if ("bye" in message) return this.close();
    const asked = this.#asked.get(message.answer);
    if (message.error) asked?.reject(fromCore(message.error));
    else asked?.resolve(message.value as never);
  }

  async #serve(id: number, name: string, args: unknown): Promise<void> {
    const wanted = new AbortController();
    const reply = (outcome: object) => id && this.#post({ answer: id, ...outcome });
    this.#answering.set(id, wanted);
    try {
      reply({ value: await this.#answer(name, args as never, wanted.signal) });
    } catch (thrown) {
      reply({ error: toPlain(thrown) });
    } finally {
      this.#answering.delete(id);
    }
  }

  close(): void {
    if (this.closed.aborted) return;
    this.#post({ bye: true });
    this.#channel.close();
    this.#closing.abort();
    for (const { reject } of this.#asked.values()) reject(new Gone());
  }
}
