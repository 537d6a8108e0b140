import type { NostrClient, Routes } from "restitch/nostr";

export const NOTES = { kinds: [1], limit: 20 };

/** Routes each author to the relays that their NIP-65 list says they write to. */
export async function routesFor(client: NostrClient, authors: string[]): Promise<Routes> {
  const { events } = await client.query({ kinds: [10002], authors });
  const routes = new Map<string, { authors: string[] }>();
  for (const { pubkey, tags } of events) {
    for (const [name, url, use] of tags) {
      if (name !== "r" || !url || use === "read") continue;
      routes.set(url, { authors: [...(routes.get(url)?.authors ?? []), pubkey] });
    }
  }
  return routes;
}
