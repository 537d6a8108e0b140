import { createAddressLoader } from "applesauce-loaders/loaders";
import { RelayPool } from "applesauce-relay";
import { verifyEvent } from "nostr-tools/pure";
import { firstValueFrom, lastValueFrom } from "rxjs";
import type { Adopter, NostrFollower, ProfileLoader } from "../harness/contenders.ts";

export const follow: NostrFollower = (url, onEvent) => {
  new RelayPool({ enablePing: true })
    .subscription([url], { kinds: [1] }, { reconnect: Infinity, resubscribe: Infinity })
    .subscribe((event) => onEvent(event.id));
};

export const adopt: Adopter = async (WebSocket, url, filter, onEvent) => {
  const pool = new RelayPool({ WebSocket });
  pool.subscription([url], filter).subscribe((event) => onEvent(event.id));
  return async (event) => (await pool.relay(url).publish(event)).ok;
};

/** A batch that is full goes at once, so the loader never waits out its second. */
const loadProfiles =
  (accepts: typeof verifyEvent | (() => boolean)): ProfileLoader =>
  async (url, bufferSize) => {
    const pool = new RelayPool();
    await lastValueFrom(pool.request([url], { kinds: [99] }), { defaultValue: undefined });
    const load = createAddressLoader(pool, { extraRelays: [url], bufferSize });
    return async (pubkey) => {
      const event = await firstValueFrom(load({ kind: 0, pubkey }));
      return accepts(event) ? event.pubkey : undefined;
    };
  };

export const profiles = loadProfiles(() => true);
export const verifiedProfiles = loadProfiles(verifyEvent);
