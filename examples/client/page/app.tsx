import { type JSX, useSyncExternalStore } from "react";
import type { NostrClient } from "restitch/nostr";
import { Composer } from "./composer.tsx";
import { Feed } from "./feed.tsx";
import { useRoutes } from "./use-routes.ts";
import { Account, Relays } from "./sidebar.tsx";
import { useSaved } from "./use-saved.ts";

interface AppProps {
  client: NostrClient;
  me: string;
  home: string;
  accounts: string[];
}

function onNavigation(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function App({ client, me, home, accounts }: AppProps): JSX.Element {
  const isMine = useSyncExternalStore(onNavigation, () => location.hash === "#mine");
  const [follows, setFollows] = useSaved("follows", accounts.slice(0, -1));
  const routes = useRoutes(client, follows, me, home);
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
        <nav>
          <a href="#home" aria-current={!isMine}>
            Home
          </a>
          <a href="#mine" aria-current={isMine}>
            My notes
          </a>
        </nav>
        {isMine ? (
          <Feed
            key="mine"
            client={client}
            me={me}
            name="mine"
            relays={{ [home]: { authors: [me] } }}
          />
        ) : (
          <Feed key="home" client={client} me={me} name="home" relays={routes} />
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
