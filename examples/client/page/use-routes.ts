import { useEffect } from "react";
import type { NostrClient } from "restitch/nostr";
import { useRead } from "./reads.ts";
import { routesFor } from "./routes.ts";
import { useSaved } from "./use-saved.ts";

type SavedRoutes = Record<string, { authors: string[] }>;

/** The routes of the last visit stand until the relays have answered. The user's own notes are at `home`. */
export function useRoutes(
  client: NostrClient,
  follows: string[],
  me: string,
  home: string,
): SavedRoutes | undefined {
  const [saved, save] = useSaved<SavedRoutes | undefined>("routes", undefined);
  const read = useRead(follows.join(), async (): Promise<SavedRoutes> => {
    return Object.fromEntries(
      (await routesFor(client, follows)) as Map<string, { authors: string[] }>,
    );
  });
  useEffect(
    () => read && save({ ...read, [home]: { authors: [...(read[home]?.authors ?? []), me] } }),
    [read],
  );
  return saved;
}
