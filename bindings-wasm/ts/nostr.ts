import { Channel } from "./channel.ts";
import { checkIsObject } from "./client.ts";
import { checkFunctions, invalid } from "./errors.ts";
import { load } from "./generated/nostr/load.ts";
import { toJson } from "./json.ts";
import { NostrClient } from "./nostr/client.ts";
import { fetchText } from "./nostr/fetch.ts";
import { checkSigner, identify, type SignerSlot } from "./nostr/signer.ts";
import type { EventTemplate, NostrOptions, PageRequest } from "./nostr/types.ts";

export * from "./index.ts";
export type { NostrClient, NostrSubscription } from "./nostr/client.ts";
export type * from "./nostr/types.ts";

/** Resolves once the module is loaded. It does not wait for the network. */
export async function connect(options: NostrOptions = {}): Promise<NostrClient> {
  checkIsObject(options);
  const { auth, repair } = options;
  checkFunctions({ "repair.page": repair?.page });
  const signer: SignerSlot = { current: checkSigner(options.signer) };
  const functions = {
    fetch: fetchText,
    sign: async (template: EventTemplate) =>
      toJson(await (signer.current ?? signer.standIn)!.signEvent(template)),
    auth: async (relay: string) => toJson(typeof auth === "function" ? await auth(relay) : auth),
    page: async (request: PageRequest, signal: AbortSignal) =>
      toJson(await repair!.page!({ ...request, signal })),
  };
  // To the core, `true` stands for a function.
  if ((auth as unknown) === true) {
    throw invalid("auth", 'must be "onDemand", "eager", "never" or a function');
  }
  const declared = {
    signer: !!signer.current,
    auth: typeof auth === "function" || auth,
    repair: repair?.page ? { ...repair, page: true } : repair,
  };
  const setup = {
    protocol: "nostr",
    load,
    functions,
    given: options,
    identify: () => identify(signer),
  };
  return new NostrClient(await Channel.open(setup, { ...options, ...declared }), signer);
}
