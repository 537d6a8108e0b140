// A server's official client in a trial. Its position goes to a file after each event.
import { job, sayEvent, sayGap } from "../../testkit/matrix/follower.ts";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { load, type OfficialFollower } from "../harness/contenders.ts";

const LIBRARIES = {
  sse: "eventsource",
  durableStreams: "durable-streams",
  socketIo: "socket-io",
  centrifuge: "centrifuge",
  trpc: "trpc",
  graphqlWs: "graphql-ws",
};

const { preset, origin, stateFile } = job;
const { follow } = await load<{ follow: OfficialFollower<unknown> }>(LIBRARIES[preset]);

await follow({
  origin,
  saved:
    stateFile && existsSync(stateFile) ? JSON.parse(readFileSync(stateFile, "utf8")) : undefined,
  save(position) {
    if (!stateFile) return;
    // A kill must not leave half a file.
    writeFileSync(`${stateFile}.new`, JSON.stringify(position));
    renameSync(`${stateFile}.new`, stateFile);
  },
  onEvent: (n) => sayEvent("tick", n),
  onGap: (sign) => sayGap("tick", sign),
});
