import { Outcome } from "./core.ts";
import { messageOf } from "./errors.ts";
import type { HandlerCall, HandlerCalls } from "./handler-calls.ts";
import { BatchItem } from "./items.ts";
import type { Reader } from "./reader.ts";
import type { ErrorChoice, HandlerContext, RunOptions } from "./types.ts";

export type Handler<I> = (item: I, context: HandlerContext) => unknown;

interface Attempt {
  item: BatchItem;
  context: HandlerContext;
  call: HandlerCall;
}

const CHOICES: unknown[] = ["retry", "skip", "replay", "stop"];

/** Starts a handler for each item that the core releases, until the subscription ends. */
export async function runHandlers<I>(
  reader: Reader,
  calls: HandlerCalls,
  handler: Handler<I>,
  { key, onError }: RunOptions<I>,
): Promise<void> {
  /** A `key` that throws fails its item, as the handler would have. */
  const keyErrors = new WeakMap<BatchItem, unknown>();
  reader.onTaken = (item) => {
    if (!key || item.type !== "event") return;
    try {
      const value = key(item as never);
      if (value != null) reader.setKey(item, String(value));
    } catch (thrown) {
      keyErrors.set(item, thrown);
    }
  };

  const settle = ({ item, call }: Attempt, outcome: number, message?: string): void => {
    calls.end(call);
    reader.settle(BatchItem.tokenOf(item), outcome, message);
    reader.ready();
  };

  const settleFailed = (attempt: Attempt, outcome: number, thrown: unknown): void => {
    if (outcome !== Outcome.discard) reader.lastThrown = thrown;
    settle(attempt, outcome, messageOf(thrown));
  };

  const fail = (attempt: Attempt, thrown: unknown): void => {
    const { item, context, call } = attempt;
    const stop = (cause: unknown): void => settleFailed(attempt, Outcome.stop, cause);
    const follow = (answer: unknown): void => {
      const choice = (answer ?? "replay") as ErrorChoice;
      if (CHOICES.includes(choice)) {
        return settleFailed(attempt, choice === "skip" ? Outcome.discard : Outcome[choice], thrown);
      }
      stop(
        new TypeError(`onError must answer ${CHOICES.join(", ")} or nothing`, { cause: thrown }),
      );
    };
    try {
      const answer = calls.within(call, () => onError?.(thrown, item as I, context));
      void calls.wait(answer, follow, stop);
    } catch (thrownAgain) {
      stop(thrownAgain);
    }
  };

  const start = (item: BatchItem): void => {
    const context = { signal: reader.signal, attempt: BatchItem.attemptOf(item) };
    const attempt = { item, context, call: calls.begin() };
    try {
      if (key && keyErrors.has(item)) throw keyErrors.get(item);
      const result = calls.within(attempt.call, () => handler(item as I, context));
      if (typeof (result as PromiseLike<unknown> | undefined)?.then !== "function") {
        return settle(attempt, Outcome.ack);
      }
      void calls.wait(
        result,
        () => settle(attempt, Outcome.ack),
        (thrown) => fail(attempt, thrown),
      );
    } catch (thrown) {
      fail(attempt, thrown);
    }
  };

  // A handler may name the subscription or its promise, so none runs before `run` has returned.
  await undefined;
  for (let next = reader.poll(); next; next = reader.poll()) {
    if (next instanceof BatchItem) start(next);
    else await next;
  }
}
