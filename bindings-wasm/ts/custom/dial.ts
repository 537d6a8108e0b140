// Opens what a custom client's description asks for. The other protocols' bundles have none of this.

import type { CustomCore } from "../core.ts";
import { checkHasWebSocket } from "../host/create-socket.ts";
import type { Dial } from "../host/host.ts";
import { Socket } from "../host/socket.ts";
import { checkCodec, translatorOf } from "./codec.ts";
import { EventStream } from "./event-stream.ts";
import { Fetcher } from "./fetcher.ts";
import type { CustomOptions } from "./types.ts";

/** It checks the options that never reach the core. */
export function dialFor(options: CustomOptions): Dial {
  const { codec, protocol } = options;
  if (codec != null) checkCodec(codec);
  const fetcher = new Fetcher(options);
  if (protocol?.transport === "sse") fetcher.checkHasFetch();
  else checkHasWebSocket(options);

  return (core, id, target, isEventStream) => {
    if (isEventStream) return new EventStream(core as CustomCore, id, target, fetcher);
    const translator = codec ? translatorOf(codec, core as CustomCore, id) : undefined;
    return new Socket(core, id, target, options, translator);
  };
}
