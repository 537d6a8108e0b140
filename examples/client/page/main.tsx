import { finalizeEvent, generateSecretKey, getPublicKey } from "nostr-tools/pure";
import { bytesToHex, hexToBytes } from "nostr-tools/utils";
import { createRoot } from "react-dom/client";
import { indexedDbStore } from "restitch/indexeddb";
import { connect } from "restitch/nostr";
import { App } from "./app.tsx";

const start = (await (await fetch("/start.json")).json()) as { home: string; accounts: string[] };

// A throwaway key. A real client would pass `window.nostr` as the signer.
const key = hexToBytes((localStorage.key_hex ??= bytesToHex(generateSecretKey())));

const client = await connect({
  relays: start.home,
  signer: { signEvent: (template) => finalizeEvent(template, key) },
  store: await indexedDbStore("harbour"),
  tabs: "share",
  // These relays serve no NIP-11 document.
  limits: { fetch: false },
});

createRoot(document.getElementById("app")!).render(
  <App client={client} me={getPublicKey(key)} home={start.home} accounts={start.accounts} />,
);
