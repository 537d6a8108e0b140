// Small reads. Each component asks for its own, and restitch merges the queries.

import { useEffect, useState } from "react";
import type { NostrClient } from "restitch/nostr";

const RETRY_MS = 3000;

/** Reads again until there is an answer, and whenever the key changes. */
export function useRead<T>(
  key: string,
  read: (signal: AbortSignal) => Promise<T | undefined>,
): T | undefined {
  const [value, setValue] = useState<T>();
  useEffect(() => {
    const stop = new AbortController();
    const attempt = async (): Promise<void> => {
      const answer = await read(stop.signal).catch(() => undefined);
      if (stop.signal.aborted) return;
      if (answer === undefined) setTimeout(attempt, RETRY_MS);
      else setValue(answer);
    };
    void attempt();
    return () => stop.abort();
  }, [key]);
  return value;
}

export function useName(client: NostrClient, pubkey: string): string | undefined {
  return useRead(pubkey, async (signal) => {
    const { events } = await client.query({ kinds: [0], authors: [pubkey], limit: 1 }, { signal });
    const { name } = JSON.parse(events[0]?.content ?? "{}") as { name?: unknown };
    return typeof name === "string" ? name : pubkey.slice(0, 8);
  });
}

export function useLikes(client: NostrClient, id: string, version: number): number | undefined {
  return useRead(`${id} ${version}`, async (signal) => {
    return (await client.count({ kinds: [7], "#e": [id] }, { signal })).count;
  });
}
