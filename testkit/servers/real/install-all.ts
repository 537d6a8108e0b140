// Installs every real server ahead of a test run, so that no test's clock pays.
import { installCentrifuge } from "../presets/centrifuge.ts";
import { installKhatru } from "./khatru.ts";
import { installNostrRsRelay } from "./nostr-rs-relay.ts";
import { installNtfy } from "./ntfy.ts";
import { installPythonRelay } from "./python-relay.ts";
import { installRustNostr } from "./rust-nostr.ts";

async function inTurn(...installs: (() => Promise<string>)[]): Promise<void> {
  for (const install of installs) console.log(await install());
}

// Two cargo builds would wait for each other's locks, and so would two conda installs.
await Promise.all([
  inTurn(installRustNostr, installNostrRsRelay),
  inTurn(installKhatru, installCentrifuge, installNtfy, installPythonRelay),
]);
