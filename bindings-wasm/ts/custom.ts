import { Channel } from "./channel.ts";
import { checkIsObject } from "./client.ts";
import { CustomClient } from "./custom/client.ts";
import { dialFor } from "./custom/dial.ts";
import { bytesAsJson } from "./custom/frames.ts";
import type { CustomOptions, PageRequest } from "./custom/types.ts";
import { checkFunctions } from "./errors.ts";
import { load } from "./generated/custom/load.ts";
import { toJson } from "./json.ts";

export * from "./index.ts";
export type { CustomClient, CustomSubscription } from "./custom/client.ts";
export type * from "./custom/description.ts";
export type * from "./custom/types.ts";

/** Resolves once the module is loaded and the description checked. It does not wait for the network. */
export async function connect(options: CustomOptions): Promise<CustomClient> {
  checkIsObject(options);
  checkFunctions({ page: options.page });
  const convert = options.codec ? bytesAsJson : undefined;
  const page = async (request: PageRequest, signal: AbortSignal): Promise<string> => {
    const rows = await options.page!({ ...request, signal });
    return typeof rows === "string" ? rows : toJson(rows, convert);
  };
  const setup = {
    protocol: "custom",
    load,
    functions: { page },
    dial: dialFor(options),
    convert,
    given: options,
  };
  const hostOnly = { fetch: null, withCredentials: null };
  const declared = { ...options, ...hostOnly, page: !!options.page, codec: !!options.codec };
  return new CustomClient(await Channel.open(setup, declared));
}
