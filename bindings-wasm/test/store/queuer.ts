// Queues three posts for relays that are down, prints their ids, and waits to be killed.

import { connect } from "restitch/nostr";
import { sqliteStore } from "restitch/sqlite";
import { signedEvents } from "../../../testkit/servers/nostr/events.ts";

const [path, ...relays] = process.argv.slice(2);
const client = await connect({ relays, store: await sqliteStore(path), onError: () => {} });
const posts = signedEvents(3);
for (const post of posts) await client.publish(post, { outbox: true });
console.log(JSON.stringify(posts.map(({ id }) => id)));
