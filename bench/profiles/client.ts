// Reads every profile at once, on a connection that is open, and reports how long that took.
import { receive, send } from "../../testkit/measure/parent.ts";
import { load, type ProfileLoader } from "../harness/contenders.ts";

export interface Round {
  library: string;
  loader: string;
  url: string;
  pubkeys: string[];
}

for (;;) {
  const { library, loader, url, pubkeys } = await receive<Round>();
  const read = await (
    await load<Record<string, ProfileLoader>>(library)
  )[loader]!(url, pubkeys.length);
  const started = performance.now();
  const found = await Promise.all(pubkeys.map(read));
  const ms = performance.now() - started;
  if (found.some((pubkey, at) => pubkey !== pubkeys[at]))
    throw new Error(`${library} missed a profile.`);
  send(ms);
}
