import { Client } from "../client.ts";
import { invalid } from "../errors.ts";
import { BatchEvent, BatchItem } from "../items.ts";
import { checkPayload } from "../json.ts";
import { Outbox } from "../outbox.ts";
import { Stream, Subscription } from "../subscription.ts";
import type { CallOptions, ResultItem, SubscribeOptions } from "../types.ts";
import type {
  CallResult,
  CustomItem,
  CustomSubscribeOptions,
  Topics,
  WaitingCall,
  WriteOptions,
} from "./types.ts";

class TopicEvent extends BatchEvent {
  get topic(): string {
    return BatchItem.text(this, "topic");
  }

  get cursor(): string {
    return BatchItem.text(this, "cursor");
  }

  override toJSON(): object {
    return { ...super.toJSON(), topic: this.topic, cursor: this.cursor };
  }
}

export type CustomSubscription<E = unknown> = Subscription<CustomItem<E>, Topics>;

export class CustomClient extends Client {
  readonly outbox: Outbox<WaitingCall, CallResult> = new Outbox(this.channel);

  /** With no topics, it gets everything that the socket carries. */
  subscribe<E = unknown>(topics?: Topics, options?: CustomSubscribeOptions): CustomSubscription<E> {
    if (typeof options?.cursor === "number" && options.cursor > Number.MAX_SAFE_INTEGER) {
      throw invalid("options.cursor", "has lost digits as a number; pass a string or a bigint");
    }
    checkPayload(options?.values);
    return new Subscription(this.channel, TopicEvent, "topics", topics, options);
  }

  /** Sends `protocol.read` for a topic. */
  read<R = unknown>(topic: string, options?: CallOptions): Promise<CallResult<R>> {
    return this.call("read", { topic }, options);
  }

  /** Sends `protocol.write` with `{topic}` and `{value}`, at most once. */
  write<R = unknown>(
    topic: string,
    value: unknown,
    options?: WriteOptions,
  ): Promise<CallResult<R>> {
    return this.call("write", { topic, value }, options);
  }

  /** Sends one of `protocol.calls`, at most once. */
  async call<R = unknown>(
    name: string,
    values: Record<string, unknown> = {},
    options?: WriteOptions,
  ): Promise<CallResult<R>> {
    return this.request("call", { name, values: checkPayload(values) }, options);
  }

  /** The results of writes that no caller was waiting for: queued, cancelled or cut by a crash. */
  results(options?: Pick<SubscribeOptions, "ack" | "signal">): Stream<ResultItem<CallResult>> {
    return Stream.results(this.channel, options);
  }
}
