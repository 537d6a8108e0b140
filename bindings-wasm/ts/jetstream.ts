import { Channel } from "./channel.ts";
import { checkIsObject } from "./client.ts";
import type { JetstreamCore, JetstreamModule } from "./core.ts";
import { invalid } from "./errors.ts";
import { load } from "./generated/jetstream/load.ts";
import { checkHasWebSocket } from "./host/create-socket.ts";
import type { Dial } from "./host/host.ts";
import { Socket } from "./host/socket.ts";
import { JetstreamClient } from "./jetstream/client.ts";
import { PARTS } from "./jetstream/compression.ts";
import { FrameParser } from "./jetstream/frames.ts";
import type { JetstreamOptions } from "./jetstream/types.ts";

export * from "./index.ts";
export type { JetstreamClient, JetstreamSubscription } from "./jetstream/client.ts";
export type * from "./jetstream/types.ts";

/** A build of the core that has the decoder, and the way to download a dictionary. */
interface ZstdParts {
  load: typeof load;
  download: Dial;
}

/** Resolves once the module is loaded. Nothing is dialled before a subscription. */
export async function connect(options: JetstreamOptions): Promise<JetstreamClient> {
  checkIsObject(options);
  const parts = options.compression?.[PARTS] as ZstdParts | undefined;
  if (options.compression != null && !parts)
    throw invalid("compression", 'must be zstd() from "restitch/zstd"');
  checkHasWebSocket(options);
  let module: JetstreamModule;
  const dial: Dial = (core, id, { fields, ...target }, isDownload) => {
    if (isDownload) return parts!.download(core, id, target, true);
    const parser = fields && new FrameParser(core as JetstreamCore, id, fields, module.eventText);
    return new Socket(core, id, target, options, parser);
  };
  const setup = {
    protocol: "jetstream",
    load: async () => (module = (await (parts?.load ?? load)()) as JetstreamModule),
    dial,
    given: options,
  };
  return new JetstreamClient(await Channel.open(setup, options));
}
