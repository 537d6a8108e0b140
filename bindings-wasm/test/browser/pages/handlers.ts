import { connect, memoryStore as newStore } from "restitch/nostr";

declare global {
  var connectNostr: typeof connect;
  var memoryStore: typeof newStore;
  var pause: (ms: number) => Promise<void>;
}

globalThis.connectNostr = connect;
globalThis.memoryStore = newStore;
globalThis.pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
