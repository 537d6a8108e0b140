import { Channel } from "./channel.ts";
import { checkIsObject } from "./client.ts";
import { load } from "./generated/jetstream/load.ts";
import { JetstreamClient } from "./jetstream/client.ts";
import type { JetstreamOptions } from "./jetstream/types.ts";

export * from "./index.ts";
export type { JetstreamClient, JetstreamSubscription } from "./jetstream/client.ts";
export type * from "./jetstream/types.ts";

/** Resolves once the module is loaded. Nothing is dialled before a subscription. */
export async function connect(options: JetstreamOptions): Promise<JetstreamClient> {
  checkIsObject(options);
  return new JetstreamClient(
    await Channel.open({ protocol: "jetstream", load, given: options }, options),
  );
}
