import type { JSX } from "react";
import type { NostrClient, Routes } from "restitch/nostr";
import { useSubscription } from "restitch/react";
import { Note } from "./note.tsx";
import { NOTES } from "./routes.ts";

interface FeedProps {
  client: NostrClient;
  me: string;
  /** Under its name, the list is there at once after a reload, also offline. */
  name: string;
  /** Nothing until they are known. */
  relays?: Routes;
}

export function Feed({ client, me, name, relays }: FeedProps): JSX.Element {
  const feed = useSubscription(client, relays && NOTES, { name, relays, order: "newestFirst" });
  const error = feed.error ?? feed.olderError;
  return (
    <>
      {feed.events.map(({ id, event }) => (
        <Note key={id} client={client} note={event} me={me} />
      ))}
      {feed.gaps.length > 0 && <p role="alert">Some notes may be missing.</p>}
      {error && <p role="alert">{error.message}</p>}
      {feed.hasOlder && (
        <button id="older" className="wide" disabled={feed.loadingOlder} onClick={feed.loadOlder}>
          Show older notes
        </button>
      )}
    </>
  );
}
