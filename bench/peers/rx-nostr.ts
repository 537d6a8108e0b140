import { verifier } from "@rx-nostr/crypto";
import { createRxForwardReq, createRxNostr, noopSigner, uniq } from "rx-nostr";
import { firstValueFrom } from "rxjs";
import type { Adopter, NostrFollower } from "../harness/contenders.ts";

export const follow: NostrFollower = (url, onEvent) => {
  const retry = { strategy: "exponential", initialDelay: 1000, maxCount: Infinity } as const;
  const client = createRxNostr({ verifier, retry });
  client.setDefaultRelays([url]);
  const request = createRxForwardReq();
  client
    .use(request)
    .pipe(uniq())
    .subscribe(({ event }) => onEvent(event.id));
  request.emit({ kinds: [1] });
};

export const adopt: Adopter = async (websocketCtor, url, filter, onEvent) => {
  const client = createRxNostr({ verifier, websocketCtor });
  client.setDefaultRelays([url]);
  const request = createRxForwardReq();
  client.use(request).subscribe(({ event }) => onEvent(event.id));
  request.emit(filter);
  return async (event) => (await firstValueFrom(client.send(event, { signer: noopSigner() }))).ok;
};
