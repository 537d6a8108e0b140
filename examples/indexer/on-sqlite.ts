// The indexer as one process with one file.
import { connect } from "restitch/jetstream";
import { sqliteStore } from "restitch/sqlite";
import { PostIndex } from "./post-index.ts";
import { drainOnSignal, type Post, POSTS } from "./posts.ts";

export async function index(url: string, file: string): Promise<void> {
  // The store keeps a second indexer out, and remembers when the first run began.
  const store = await sqliteStore(file);
  const tables = new PostIndex(file);
  const client = await connect({
    urls: url,
    store,
    onError: (error) => console.warn(error.message),
  });
  const start = tables.checkpoint() ?? "resume";
  const posts = client.subscribe<Post>(POSTS, { name: "posts", start });
  drainOnSignal(posts);
  console.log(`indexing into ${file}`);

  try {
    await posts.run((item) => tables.apply(item), { onError: () => "stop" });
    console.log(`drained after ${posts.stats().events} events`);
  } finally {
    await client.close();
    tables.close();
    store.close();
  }
}
