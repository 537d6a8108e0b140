import { Outcome } from "./core.ts";
import { messageOf } from "./errors.ts";
import { BatchItem } from "./items.ts";
import type { Reader } from "./reader.ts";
import type { HandlerContext, RunOptions } from "./types.ts";

export type Handler<I> = (item: I, context: HandlerContext) => unknown;

const CHOICES: unknown[] = ["retry", "skip", "replay", "stop"];

/** Starts a handler for each item that the core releases, until the subscription ends. */
export async function runHandlers<I>(
  reader: Reader,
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

  const settle = (item: BatchItem, outcome: number, message?: string): void => {
    reader.settle(BatchItem.tokenOf(item), outcome, message);
    reader.ready();
  };

  const fail = async (item: BatchItem, context: HandlerContext, thrown: unknown): Promise<void> => {
    let outcome: number;
    try {
      const choice = (await onError?.(thrown, item as I, context)) ?? "replay";
      if (!CHOICES.includes(choice)) {
        throw new TypeError(`onError must answer ${CHOICES.join(", ")} or nothing`, {
          cause: thrown,
        });
      }
      outcome = choice === "skip" ? Outcome.discard : Outcome[choice];
    } catch (thrownAgain) {
      [outcome, thrown] = [Outcome.stop, thrownAgain];
    }
    if (outcome !== Outcome.discard) reader.lastThrown = thrown;
    settle(item, outcome, messageOf(thrown));
  };

  const start = (item: BatchItem): void => {
    const context = { signal: reader.signal, attempt: BatchItem.attemptOf(item) };
    try {
      if (key && keyErrors.has(item)) throw keyErrors.get(item);
      const result = handler(item as I, context) as PromiseLike<unknown> | undefined;
      if (typeof result?.then !== "function") return settle(item, Outcome.ack);
      result.then(
        () => settle(item, Outcome.ack),
        (thrown) => fail(item, context, thrown),
      );
    } catch (thrown) {
      void fail(item, context, thrown);
    }
  };

  // A handler may name the subscription or its promise, so none runs before `run` has returned.
  await undefined;
  for (let next = reader.poll(); next; next = reader.poll()) {
    if (next instanceof BatchItem) start(next);
    else await next;
  }
}
