// The home feed: one routed subscription for the newest notes, and queries for older pages.

import { useEffect, useState } from "react";
import type { NostrClient, NostrEvent, NostrSubscription, Routes } from "restitch/nostr";
import { NOTES, routesFor } from "./routes.ts";

const RETRY_MS = 2000;

/** Where the next page starts. Each relay's first load ends elsewhere, so paging starts from the top. */
type Paging = { relays: Routes; before?: string; isOver?: boolean };

function merged(notes: NostrEvent[], more: NostrEvent[]): NostrEvent[] {
  const byId = new Map([...notes, ...more].map((note) => [note.id, note]));
  return [...byId.values()].sort((a, b) => b.created_at - a.created_at || a.id.localeCompare(b.id));
}

export function useFeed(client: NostrClient, follows: string[]) {
  const [feed, setFeed] = useState<NostrSubscription>();
  const [notes, setNotes] = useState<NostrEvent[]>([]);
  const [paging, setPaging] = useState<Paging>();
  const [oldest, setOldest] = useState<number>();
  const [problem, setProblem] = useState("");
  const [tries, setTries] = useState(0);

  useEffect(() => {
    const feed = client.subscribe(NOTES, { relays: {} });
    setFeed(feed);
    const arrived: NostrEvent[] = [];
    feed
      .run((item) => {
        if (item.type === "event") arrived.push(item.event);
        // A first load comes relay by relay, and is shown as a whole.
        if (item.type === "caughtUp" || (item.type === "event" && item.source !== "initial")) {
          const more = arrived.splice(0);
          setNotes((notes) => merged(notes, more));
        }
        if (item.type === "gap") setProblem(`Some notes on ${item.server} may be missing.`);
      })
      .catch((error: Error) => setProblem(error.message));
    return () => void feed.close();
  }, [client]);

  useEffect(() => {
    let isCurrent = true;
    const route = (relays: Routes) => {
      if (!isCurrent) return;
      feed?.update(NOTES, { relays });
      setPaging({ relays });
      setOldest(undefined);
    };
    const tryAgain = () => setTimeout(() => isCurrent && setTries(tries + 1), RETRY_MS);
    routesFor(client, follows).then(route, tryAgain);
    return () => void (isCurrent = false);
  }, [client, feed, follows, tries]);

  const followed = notes.filter(({ pubkey }) => follows.includes(pubkey));
  // Below the newest page, one relay's notes may be here before another's.
  const floor = oldest ?? followed[NOTES.limit - 1]?.created_at ?? 0;

  async function loadOlder(): Promise<void> {
    if (!paging) return;
    const { relays, before } = paging;
    const page = await client.query(NOTES, {
      relays,
      before,
      limit: NOTES.limit * (before ? 1 : 2),
    });
    if (!page.complete)
      throw new Error(`No answer from ${page.unreachable.join(", ")}. Try again.`);
    setProblem("");
    setNotes((notes) => merged(notes, page.events));
    setPaging({ relays, before: page.next, isOver: !page.next });
    setOldest(page.next ? page.events.at(-1)!.created_at : 0);
  }

  return {
    notes: followed.filter(({ created_at }) => created_at >= floor),
    problem,
    hasOlder: !!paging && !paging.isOver,
    loadOlder: () => loadOlder().catch((error: Error) => setProblem(error.message)),
  };
}
