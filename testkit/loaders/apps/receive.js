// What every app does: it is copied into each.

import { RestitchError } from "restitch";
import * as custom from "restitch/custom";
import { indexedDbStore } from "restitch/indexeddb";
import * as jetstream from "restitch/jetstream";
import { connect } from "restitch/nostr";

/** Resolves with the first note's text, after each protocol's wasm has thrown the one error class. */
export async function receive(relay) {
  for (const entry of [custom, jetstream]) {
    const error = await entry.connect({ retry: 1 }).catch((thrown) => thrown);
    if (!(error instanceof RestitchError)) throw new Error(`a second error class: ${error}`);
    if (error.code !== "invalid-argument") throw error;
  }
  const store = globalThis.navigator?.locks && globalThis.indexedDB && (await indexedDbStore());
  const client = await connect({ relays: [relay], store });
  try {
    for await (const item of client.subscribe([{ kinds: [1] }])) {
      if (item.type === "event") return item.event.content;
    }
  } finally {
    await client.close();
  }
}
