import { type Channel, onAbort, splitSignal } from "./channel.ts";
import { checkFunctions, invalid, RestitchError } from "./errors.ts";
import { HandlerCalls } from "./handler-calls.ts";
import { BatchEvent, BatchItem } from "./items.ts";
import { unlessOwnHandler } from "./own-handler.ts";
import { Reader } from "./reader.ts";
import { type Handler, runHandlers } from "./run.ts";
import type { CloseOptions, RunOptions, Stats, SubscribeOptions } from "./types.ts";

/** The id of the subscription that offers the results of writes. */
const RESULTS = 0;

const isInvalidArgument = (error: unknown): boolean =>
  error instanceof RestitchError && error.code === "invalid-argument";

/** Items for one consumer: a `for await` loop, `replay()` or `run()`. */
export class Stream<I> implements AsyncIterable<I> {
  /** @internal */
  protected readonly channel: Channel;
  /** @internal */
  protected readonly id: number;
  /** @internal Nothing unless the consumer is `run`. */
  protected handlers?: HandlerCalls;
  readonly #reader: Reader;
  #stopListening?: () => void;
  #closed?: Promise<void>;
  #finalStats?: Stats;
  #hasHadConsumer = false;

  /** @internal */
  constructor(channel: Channel, id: number, Event: typeof BatchEvent, signal?: AbortSignal) {
    this.channel = channel;
    this.id = id;
    this.#reader = new Reader(channel, id, Event);
    channel.host.consumers.set(id, this.#reader);
    channel.beforeClose.add(this.#keepStats);
    this.#stopListening = onAbort(signal, () =>
      this.#closeOnce().catch((error) => channel.host.tell(error)),
    );
  }

  /** @internal */
  static results<I>(
    channel: Channel,
    options?: Pick<SubscribeOptions, "ack" | "signal">,
  ): Stream<I> {
    const [signal, rest] = splitSignal(options);
    if (channel.host.consumers.has(RESULTS)) {
      throw new RestitchError("invalid-state", "results() is open already; close it first");
    }
    channel.call("results", { options: rest });
    return new Stream(channel, RESULTS, BatchEvent, signal);
  }

  #attach(options: object): void {
    // The core has forgotten a closed stream, so it could not tell.
    if (this.#hasHadConsumer) {
      const message = "this subscription has had its one consumer; subscribe again for another";
      throw new RestitchError("invalid-state", message);
    }
    // A stream that is closed before it is read simply ends.
    if (!this.#finalStats) this.channel.call("consume", { sub: this.id, options });
    this.#hasHadConsumer = true;
  }

  #iterate(options: object): AsyncIterableIterator<I> {
    try {
      this.#attach(options);
    } catch (error) {
      // A loop over `client.subscribe(…)` leaves the app no handle with which to free the name.
      if (isInvalidArgument(error)) this.close().catch((error) => this.channel.host.tell(error));
      throw error;
    }
    const finish = async (): Promise<IteratorResult<I>> => {
      await this.close();
      return { done: true, value: undefined };
    };
    const iterator: AsyncIterableIterator<I> = {
      next: async () => {
        try {
          for (let next = this.#reader.poll(); next; next = this.#reader.poll()) {
            if (next instanceof BatchItem) return { done: false, value: next as I };
            await next;
          }
        } catch (error) {
          return this.#closeAndThrow(error);
        }
        return finish();
      },
      return: finish,
      [Symbol.asyncIterator]: () => iterator,
    };
    return iterator;
  }

  async #closeAndThrow(error: unknown): Promise<never> {
    // A close can only fail with the same error, or one that follows from it.
    await this.#closeOnce().catch(() => {});
    throw error;
  }

  /** Leaving the loop closes the subscription, and acknowledges nothing. */
  [Symbol.asyncIterator](): AsyncIterableIterator<I> {
    return this.#iterate({});
  }

  /** Iterates from the journal's history, in the order it was consumed, on into new items. */
  replay(): AsyncIterableIterator<I> {
    return this.#iterate({ replay: true });
  }

  /**
   * Calls the handler for every item, and acknowledges each when it returns. Resolves once the
   * subscription is closed and committed.
   */
  async run(handler: Handler<I>, options: RunOptions<I> = {}): Promise<void> {
    const { key, onError, ...rest } = options;
    if (typeof handler !== "function") throw invalid("handler", "must be a function");
    checkFunctions({ key, onError });
    this.#attach({ ...rest, run: true });
    const calls = (this.handlers = new HandlerCalls());
    this.channel.handlers.add(calls);
    try {
      await runHandlers(this.#reader, calls, handler, options).catch((error) =>
        this.#closeAndThrow(error),
      );
      await this.#closeOnce();
    } finally {
      this.channel.handlers.delete(calls);
    }
  }

  /** After a close, the figures as they were when it began. */
  stats(): Stats {
    return this.#finalStats ?? this.channel.call("stats", { sub: this.id });
  }

  readonly #keepStats = (): void => {
    this.#finalStats = this.stats();
  };

  /**
   * Stops intake, waits for running handlers and commits. Awaited by one of those handlers, it resolves at
   * once, and `run` tells how the close ended.
   */
  close(options?: CloseOptions): Promise<void> {
    return unlessOwnHandler([this.handlers], this.#closeOnce(options), () => {});
  }

  #closeOnce(options?: CloseOptions): Promise<void> {
    if (this.#closed && !options) return this.#closed;
    return (this.#closed = this.#close(options));
  }

  async #close(options?: CloseOptions): Promise<void> {
    const { host } = this.channel;
    const stats = this.stats();
    if (host.core && !this.#reader.detached) {
      const closing = this.channel.request("unsubscribe", { sub: this.id, options });
      const hadStats = this.#finalStats;
      this.#finalStats = stats;
      try {
        await closing;
      } catch (error) {
        if (!isInvalidArgument(error)) this.#release();
        else [this.#closed, this.#finalStats] = [undefined, hadStats];
        throw error;
      }
    }
    this.#release();
  }

  #release(): void {
    if (this.#reader.detached) return;
    this.#reader.detached = true;
    this.#reader.ready();
    this.#stopListening?.();
    this.channel.host.consumers.delete(this.id);
    this.channel.beforeClose.delete(this.#keepStats);
  }
}

export class Subscription<I, F> extends Stream<I> {
  readonly #filterName: string;

  /** @internal `filterName` is what this protocol calls its filter, for error messages. */
  constructor(
    channel: Channel,
    Event: typeof BatchEvent,
    filterName: string,
    filter: F,
    options?: SubscribeOptions,
  ) {
    const [signal, rest] = splitSignal(options);
    const id = channel.call<number>("subscribe", { [filterName]: filter ?? null, options: rest });
    super(channel, id, Event, signal);
    this.#filterName = filterName;
  }

  /** Changes what is matched, and keeps the cursor and dedupe. */
  update(filter: F): void {
    this.channel.call("update", { sub: this.id, [this.#filterName]: filter ?? null });
  }

  /** Resolves when the consumer reaches the next `caughtUp`, or at once if it is caught up. */
  caughtUp(): Promise<void> {
    const reached = this.channel.request("caughtUp", { sub: this.id });
    return unlessOwnHandler([this.handlers], reached, () => {
      const message =
        "caughtUp() would wait for the handler that awaits it; handle the caughtUp item instead";
      throw new RestitchError("invalid-state", message);
    });
  }
}
