/* eslint @typescript-eslint/no-require-imports: off -- CommonJS is what is tested */
const { RestitchError } = require("restitch");
const { connect } = require("restitch/nostr");
const { sqliteStore } = require("restitch/sqlite");

async function main() {
  const error = await connect({ retry: 1 }).catch((thrown) => thrown);
  if (!(error instanceof RestitchError)) throw new Error("a second error class");
  const store = process.argv.includes("--sqlite") ? await sqliteStore(":memory:") : undefined;
  const client = await connect({ relays: process.env.RELAY, store });
  for await (const item of client.subscribe({ kinds: [1] }, { name: "notes", ack: "onNext" })) {
    if (item.type !== "event") continue;
    console.log(item.event.content);
    break;
  }
  await client.close();
}

main();
