import { type JSX, useState } from "react";
import type { NostrClient } from "restitch/nostr";
import { Composer } from "./composer.tsx";
import { Note } from "./note.tsx";
import { Account, Relays } from "./sidebar.tsx";
import { useFeed } from "./use-feed.ts";

export function App({
  client,
  me,
  accounts,
}: {
  client: NostrClient;
  me: string;
  accounts: string[];
}): JSX.Element {
  const [follows, setFollows] = useState([me, ...accounts.slice(0, -1)]);
  const { notes, problem, hasOlder, loadOlder } = useFeed(client, follows);
  const toggle = (pubkey: string) =>
    setFollows(
      follows.includes(pubkey) ? follows.filter((other) => other !== pubkey) : [...follows, pubkey],
    );
  return (
    <>
      <header>
        <h1>Harbour</h1>
        <p>Restart a relay or go offline. Each note still arrives once.</p>
      </header>
      <main>
        <Composer client={client} />
        {notes.map((note) => (
          <Note key={note.id} client={client} note={note} me={me} />
        ))}
        {problem && <p role="alert">{problem}</p>}
        {hasOlder && (
          <button id="older" className="wide" onClick={loadOlder}>
            Show older notes
          </button>
        )}
      </main>
      <aside>
        <Relays client={client} />
        <section className="card">
          <h2>Accounts</h2>
          {accounts.map((pubkey) => (
            <Account
              key={pubkey}
              client={client}
              pubkey={pubkey}
              isFollowed={follows.includes(pubkey)}
              toggle={() => toggle(pubkey)}
            />
          ))}
        </section>
      </aside>
    </>
  );
}
