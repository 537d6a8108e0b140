import { type Channel, onAbort, splitSignal } from "./channel.ts";
import { checkFunctions, invalid, RestitchError } from "./errors.ts";
import { HandlerCalls } from "./handler-calls.ts";
import { BatchEvent, BatchItem } from "./items.ts";
import { unlessOwnHandler } from "./own-handler.ts";
import { Reader } from "./reader.ts";
import { type Handler, runHandlers } from "./run.ts";
import { SubscriptionStatusValue } from "./subscription-status.ts";
import type {
  CloseOptions,
  Observable,
  RunOptions,
  Stats,
  SubscribeOptions,
  SubscriptionStatus,
} from "./types.ts";

/** The id of the subscription that offers the results of writes. */
const RESULTS = 0;

const isInvalidArgument = (error: unknown): boolean =>
  error instanceof RestitchError && error.code === "invalid-argument";

/** Another tab or replica has taken the name while this one was frozen or cut off. */
const isTakenOver = (error: unknown): boolean =>
  error instanceof RestitchError &&
  error.code === "store-locked" &&
  error.message.includes("has taken over");

/** Items for one consumer: a `for await` loop, `replay()` or `run()`. */
export class Stream<I> implements AsyncIterable<I> {
  /** @internal */
  protected readonly channel: Channel;
  /** @internal */
  id: number;
  /** @internal Nothing unless the consumer is `run`. */
  protected handlers?: HandlerCalls;
  /** @internal Runs when it has been opened anew. */
  protected onReopen?: () => void;
  readonly #open: () => number;
  readonly #Event: typeof BatchEvent;
  #reader: Reader;
  #stopListening?: () => void;
  #closed?: Promise<void>;
  #finalStats?: Stats;
  /** How it is read, once it has had its consumer. */
  #consumed?: object;

  /** @internal `open` asks the core for it and returns its id: now, and again if it loses its name. */
  constructor(channel: Channel, open: () => number, Event: typeof BatchEvent) {
    this.channel = channel;
    this.#open = open;
    this.#Event = Event;
    this.id = open();
    this.#reader = this.#newReader();
    channel.beforeClose.add(this.#beforeClientCloses);
  }

  /** @internal */
  protected closeOn(signal?: AbortSignal): this {
    this.#stopListening = onAbort(signal, () =>
      this.#closeOnce().catch((error) => this.channel.host.tell(error)),
    );
    return this;
  }

  #newReader(): Reader {
    const reader = new Reader(this.channel, this.id, this.#Event);
    this.channel.host.consumers.set(this.id, reader);
    return reader;
  }

  /** @internal If the error says that it has lost its name, it waits for that again. Returns whether it does. */
  protected reopenAfter(error: unknown): boolean {
    if (!isTakenOver(error) || this.#finalStats) return false;
    this.#detachReader();
    // The close fails with the same error.
    this.channel.request("unsubscribe", { sub: this.id }).catch(() => {});
    this.id = this.#open();
    this.#reader = this.#newReader();
    this.onReopen?.();
    if (this.#consumed)
      this.channel.call("consume", { sub: this.id, options: { ...this.#consumed, replay: false } });
    return true;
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
    const open = (): number => {
      channel.call("results", { options: rest });
      return RESULTS;
    };
    return new Stream<I>(channel, open, BatchEvent).closeOn(signal);
  }

  #attach(options: object): void {
    // The core has forgotten a closed stream, so it could not tell.
    if (this.#consumed) {
      const message = "this subscription has had its one consumer; subscribe again for another";
      throw new RestitchError("invalid-state", message);
    }
    // A stream that is closed before it is read simply ends.
    if (!this.#finalStats) this.channel.call("consume", { sub: this.id, options });
    this.#consumed = options;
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
          return this.reopenAfter(error) ? iterator.next() : this.#closeAndThrow(error);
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
      for (let reader; reader !== this.#reader;) {
        await runHandlers((reader = this.#reader), calls, handler, options).catch(
          (error) => this.reopenAfter(error) || this.#closeAndThrow(error),
        );
      }
      await this.#closeOnce();
    } finally {
      this.channel.handlers.delete(calls);
    }
  }

  /** After a close, the figures as they were when it began. */
  stats(): Stats {
    return this.#finalStats ?? this.channel.call("stats", { sub: this.id });
  }

  readonly #beforeClientCloses = (): void => void this.noteClosing();

  /** @internal Keeps what the core is about to forget. Returns the way to take that back. */
  protected noteClosing(): () => void {
    const before = this.#finalStats;
    this.#finalStats = this.stats();
    return () => void (this.#finalStats = before);
  }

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
    if (this.channel.host.core && !this.#reader.detached) {
      const undo = this.noteClosing();
      try {
        await this.channel.request("unsubscribe", { sub: this.id, options });
      } catch (error) {
        if (isInvalidArgument(error)) {
          this.#closed = undefined;
          undo();
        } else {
          this.#release();
        }
        throw error;
      }
    }
    this.#release();
  }

  #release(): void {
    if (this.#reader.detached) return;
    this.#detachReader();
    this.#stopListening?.();
    this.channel.beforeClose.delete(this.#beforeClientCloses);
  }

  #detachReader(): void {
    this.#reader.detached = true;
    this.#reader.ready();
    this.channel.host.consumers.delete(this.id);
  }
}

export class Subscription<I, F> extends Stream<I> {
  readonly #filterName: string;
  /** What it would be made with now. */
  readonly #args: { [filterName: string]: unknown; options?: object };
  readonly #status = new SubscriptionStatusValue(this.channel, () => this.id);
  /** For each server: how far it has come, what it waits for, and the last error. */
  readonly status: Observable<SubscriptionStatus> = this.#status;

  /** @internal `filterName` is what this protocol calls its filter, for error messages. */
  constructor(
    channel: Channel,
    Event: typeof BatchEvent,
    filterName: string,
    filter: F,
    options?: SubscribeOptions,
  ) {
    const [signal, rest] = splitSignal(options);
    const args = { [filterName]: filter ?? null, options: rest as object };
    super(channel, () => channel.call<number>("subscribe", { ...args }), Event);
    args.options = { ...args.options, start: undefined };
    this.#filterName = filterName;
    this.#args = args;
    this.closeOn(signal);
  }

  /** @internal For a store that consumes it. */
  get internals(): { channel: Channel; name?: string; handlers?: HandlerCalls } {
    const { name } = this.#args.options as SubscribeOptions;
    return { channel: this.channel, name, handlers: this.handlers };
  }

  /** @internal */
  protected override noteClosing(): () => void {
    const undoes = [this.#status.end(), super.noteClosing()];
    return () => undoes.forEach((undo) => undo());
  }

  /** Changes what is matched, and keeps the cursor and dedupe. */
  update(filter: F): void {
    this.change("update", filter);
  }

  /** @internal */
  protected change(name: string, filter: F, options?: { relays?: unknown }): void {
    const changed = { [this.#filterName]: filter ?? null };
    try {
      this.channel.call(name, { sub: this.id, ...changed, options });
    } catch (error) {
      const cause = this.status.get().lastError;
      if (isInvalidArgument(error) || !this.reopenAfter(cause)) throw error;
      return this.change(name, filter, options);
    }
    Object.assign(this.#args, changed);
    if (options?.relays) this.#args.options = { ...this.#args.options, relays: options.relays };
  }

  /** @internal Gives what `keep` has stored, before the first item. Call it at once, or that is erased. */
  recall(listener: (texts: Record<string, string>) => void): void {
    // If it fails, so does the subscription.
    this.onReopen = () =>
      void this.channel.request<never>("recall", { sub: this.id }).then(listener, () => {});
    this.onReopen();
  }

  /** @internal Stores texts beside its position, or with `null` deletes them. */
  keep(changes: Record<string, string | null>): void {
    if (this.channel.host.consumers.has(this.id))
      this.channel.call("keep", { sub: this.id, changes });
  }

  /** Resolves when the consumer reaches the next `caughtUp`, or at once if it is caught up. */
  caughtUp(): Promise<void> {
    const reach = async (): Promise<void> => {
      const sub = this.id;
      await this.channel.request("caughtUp", { sub }).catch((error) => {
        if (sub === this.id && !this.reopenAfter(error)) throw error;
        return reach();
      });
    };
    const reached = reach();
    return unlessOwnHandler([this.handlers], reached, () => {
      const message =
        "caughtUp() would wait for the handler that awaits it; handle the caughtUp item instead";
      throw new RestitchError("invalid-state", message);
    });
  }
}
