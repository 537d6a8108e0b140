import { Client } from "../client.ts";

import { Subscription } from "../subscription.ts";
import type { SubscribeOptions } from "../types.ts";
import { FrameEvent } from "./event.ts";
import type { JetstreamFilter, JetstreamItem } from "./types.ts";

export type JetstreamSubscription<R = Record<string, unknown>> = Subscription<
  JetstreamItem<R>,
  JetstreamFilter
>;

export class JetstreamClient extends Client {
  /** Each subscription has a socket of its own. */
  subscribe<R = Record<string, unknown>>(
    filter: JetstreamFilter = {},
    options?: SubscribeOptions,
  ): JetstreamSubscription<R> {
    return new Subscription(this.channel, FrameEvent, "filter", filter, options);
  }
}
