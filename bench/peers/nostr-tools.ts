import { SimplePool, useWebSocketImplementation } from "nostr-tools/pool";
import type { Adopter, NostrFollower } from "../harness/contenders.ts";

export const follow: NostrFollower = (url, onEvent) => {
  const pool = new SimplePool({ enablePing: true, enableReconnect: true });
  pool.subscribe([url], { kinds: [1] }, { onevent: (event) => onEvent(event.id) });
};

export const adopt: Adopter = async (Socket, url, filter, onEvent) => {
  useWebSocketImplementation(Socket);
  const pool = new SimplePool();
  pool.subscribe([url], filter, { onevent: (event) => onEvent(event.id) });
  return (event) => Promise.all(pool.publish([url], event)).then(() => true);
};
