// Prints whatever importing every entry did beyond defining things.

import "react";

const effects = [];
const watched = [
  "WebAssembly",
  "WebSocket",
  "fetch",
  "atob",
  "setTimeout",
  "setInterval",
  "setImmediate",
  "navigator",
  "window",
  "document",
  "indexedDB",
  "addEventListener",
];
for (const name of watched) {
  Object.defineProperty(globalThis, name, { get: () => void effects.push(`read ${name}`) });
}
const globals = new Set(Reflect.ownKeys(globalThis));

for (const entry of [
  "",
  "/nostr",
  "/jetstream",
  "/custom",
  "/sqlite",
  "/postgres",
  "/indexeddb",
  "/react",
]) {
  await import(`restitch${entry}`);
}
const added = Reflect.ownKeys(globalThis).filter((name) => !globals.has(name));
console.log(JSON.stringify([...effects, ...added.map(String)]));
