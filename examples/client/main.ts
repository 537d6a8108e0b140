// `./x client`: a small Nostr client on three real relays. page/ is the app, and the rest is its stage.

import { listen } from "../../testkit/net/listen.ts";
import { clientServer } from "./server.ts";
import { Town } from "./town.ts";

const NOTE_EVERY_MS = 6000;

const town = await Town.open();
const port = await listen(await clientServer(town));
// A relay that is restarting takes no note.
setInterval(() => town.postNext().catch(() => {}), NOTE_EVERY_MS);
console.log(`Open http://127.0.0.1:${port} in a browser. Ctrl-C ends it.`);
