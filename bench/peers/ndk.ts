import NDK, { NDKEvent } from "@nostr-dev-kit/ndk";
import type { Adopter, NostrFollower } from "../harness/contenders.ts";

async function connect(url: string): Promise<NDK> {
  // Either of these two features would dial public relays.
  const ndk = new NDK({
    explicitRelayUrls: [url],
    enableOutboxModel: false,
    autoConnectUserRelays: false,
  });
  await ndk.connect();
  return ndk;
}

export const follow: NostrFollower = async (url, onEvent) => {
  const ndk = await connect(url);
  ndk.subscribe({ kinds: [1] }, { closeOnEose: false }, { onEvent: (event) => onEvent(event.id) });
};

export const adopt: Adopter = async (Socket, url, filter, onEvent) => {
  // NDK has no option for it.
  globalThis.WebSocket = Socket;
  const ndk = await connect(url);
  ndk.subscribe(filter, { closeOnEose: false }, { onEvent: (event) => onEvent(event.id) });
  return async (event) => (await new NDKEvent(ndk, event).publish()).size === 1;
};
