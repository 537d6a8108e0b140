import { type JSX, useState } from "react";
import type { NostrClient, NostrEvent } from "restitch/nostr";
import { useLikes, useName } from "./reads.ts";

export function Avatar({ pubkey, name }: { pubkey: string; name?: string }): JSX.Element {
  const hue = parseInt(pubkey.slice(0, 4), 16) % 360;
  return (
    <span className="avatar" style={{ background: `oklch(0.62 0.11 ${hue})` }} aria-hidden>
      {name?.[0]}
    </span>
  );
}

export function Note({
  client,
  note,
  me,
}: {
  client: NostrClient;
  note: NostrEvent;
  me: string;
}): JSX.Element {
  const [liking, setLiking] = useState<"no" | "sending" | "sent">("no");
  const profileName = useName(client, note.pubkey);
  const name = note.pubkey === me ? "You" : profileName;
  const likes = useLikes(client, note.id, Number(liking === "sent"));
  const like = () => {
    setLiking("sending");
    client
      .publish(
        {
          kind: 7,
          content: "+",
          tags: [
            ["e", note.id],
            ["p", note.pubkey],
          ],
        },
        { outbox: true, wait: true },
      )
      .then(
        ({ accepted }) => setLiking(accepted ? "sent" : "no"),
        () => setLiking("no"),
      );
  };
  return (
    <article className="card note" data-id={note.id}>
      <Avatar pubkey={note.pubkey} name={name} />
      <div>
        <b className="name">{name}</b>
        <time>
          {new Date(note.created_at * 1000).toLocaleTimeString([], { timeStyle: "short" })}
        </time>
        <p>{note.content}</p>
      </div>
      <button className="like" aria-label="Like" disabled={liking !== "no"} onClick={like}>
        ♥ <span className="likes">{likes}</span>
      </button>
    </article>
  );
}
