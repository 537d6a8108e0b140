import { type JSX, useState } from "react";
import type { NostrClient } from "restitch/nostr";
import { useOutbox } from "restitch/react";

/** Posts through the outbox, and shows what waits there, also after a reload. */
export function Composer({ client }: { client: NostrClient }): JSX.Element {
  const waiting = useOutbox(client);
  const [content, setContent] = useState("");
  const [problem, setProblem] = useState("");

  async function post(): Promise<void> {
    setContent("");
    setProblem("");
    try {
      const { accepted, queued, relays } = await client.publish(
        { kind: 1, content },
        { outbox: true },
      );
      if (!accepted && !queued) throw new Error(relays[0]?.message);
    } catch (error) {
      setContent(content);
      setProblem(`Not posted: ${(error as Error).message}`);
    }
  }

  return (
    <section className="card composer">
      <textarea
        aria-label="Your note"
        placeholder="What is new at the harbour?"
        rows={2}
        value={content}
        onChange={(event) => setContent(event.target.value)}
      />
      <button id="post" className="primary" disabled={!content.trim()} onClick={post}>
        Post
      </button>
      {problem && <p role="alert">{problem}</p>}
      {waiting
        .filter(({ event }) => event.kind === 1)
        .map(({ id, event, sent }) => (
          <div className="waiting" key={id}>
            <small>{sent ? "Sending" : "Waiting"}</small>
            <span>{event.content}</span>
            <button onClick={() => client.outbox.cancel(id)}>Withdraw</button>
          </div>
        ))}
    </section>
  );
}
