import type { JSX } from "react";
import type { NostrClient } from "restitch/nostr";
import { useStatus } from "restitch/react";
import { Avatar } from "./note.tsx";
import { useName } from "./reads.ts";

export function Relays({ client }: { client: NostrClient }): JSX.Element {
  const status = useStatus(client);
  const isPaused = status?.state === "paused";
  return (
    <section className="card">
      <h2>Relays</h2>
      {status?.servers.map(({ url, state }) => {
        const { port } = new URL(url);
        return (
          <div className="row relay" key={url} data-port={port} data-state={state}>
            <span className="light" />
            <span>
              Port {port} <small>{state}</small>
            </span>
            <button onClick={() => fetch(`/restart/${port}`, { method: "PUT" })}>Restart</button>
          </div>
        );
      })}
      <button
        id="offline"
        className="wide"
        onClick={() => (isPaused ? client.resume() : client.pause())}
      >
        {isPaused ? "Go online" : "Go offline"}
      </button>
    </section>
  );
}

interface AccountProps {
  client: NostrClient;
  pubkey: string;
  isFollowed: boolean;
  toggle(): void;
}

export function Account({ client, pubkey, isFollowed, toggle }: AccountProps): JSX.Element {
  const name = useName(client, pubkey);
  return (
    <div className="row account" data-pubkey={pubkey}>
      <Avatar pubkey={pubkey} name={name} />
      <span>{name}</span>
      <button className={isFollowed ? "" : "primary"} onClick={toggle}>
        {isFollowed ? "Unfollow" : "Follow"}
      </button>
    </div>
  );
}
