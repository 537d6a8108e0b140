// What the indexer reads and keeps, whichever database it has.
import type { JetstreamFilter, JetstreamItem, JetstreamSubscription } from "restitch/jetstream";

export interface Post {
  text?: unknown;
}

export const POSTS: JetstreamFilter = { collections: ["app.bsky.feed.post"], kinds: ["commit"] };

export function rowOf(item: JetstreamItem<Post>) {
  if (item.type !== "event" || item.event.kind !== "commit") return undefined;
  const { did, commit } = item.event;
  const given = commit.operation === "delete" ? null : commit.record.text;
  // Anyone can write a post, and PostgreSQL's text holds no NUL.
  const text = typeof given === "string" ? given.replaceAll("\0", "") : null;
  return { did, rkey: commit.rkey, operation: commit.operation, text };
}

/** Closing lets the running handler finish and commits. `run` reports a failure of either. */
export function drainOnSignal(posts: JetstreamSubscription<Post>): void {
  const drain = () => void posts.close({ drainMs: 10_000 }).catch(() => {});
  process.once("SIGTERM", drain).once("SIGINT", drain);
}
