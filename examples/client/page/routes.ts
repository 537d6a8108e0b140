import { useEffect } from "react";
import type { NostrClient } from "restitch/nostr";
import { useRead } from "./reads.ts";
import { useSaved } from "./use-saved.ts";

type Routes = Record<string, { authors: string[] }>;

/** Routes each author to the relays that their NIP-65 list says they write to. */
export async function routesFor(
  client: NostrClient,
  authors: string[],
  signal?: AbortSignal,
): Promise<Routes> {
  const { events } = await client.query({ kinds: [10002], authors }, { signal });
  const routes = new Map<string, { authors: string[] }>();
  for (const { pubkey, tags } of events) {
    for (const [name, url, use] of tags) {
      if (name !== "r" || !url || use === "read") continue;
      routes.set(url, { authors: [...(routes.get(url)?.authors ?? []), pubkey] });
    }
  }
  return Object.fromEntries(routes);
}

/** The routes of the last visit stand until the relays have answered. The user's own notes are at `home`. */
export function useRoutes(
  client: NostrClient,
  follows: string[],
  me: string,
  home: string,
): Routes | undefined {
  const [saved, save] = useSaved<Routes | undefined>("routes", undefined);
  const read = useRead(follows.join(), (signal) => routesFor(client, follows, signal));
  useEffect(
    () => read && save({ ...read, [home]: { authors: [...(read[home]?.authors ?? []), me] } }),
    [read],
  );
  return saved;
}
