// @atproto/xrpc-server, with one stream of CBOR frames that resumes from `?cursor=`.

import { createServer, InvalidRequestError } from "@atproto/xrpc-server";
import express from "express";
import { History, UNKNOWN_CURSOR } from "./history.ts";
import { host } from "./host.ts";
import type { PresetServer } from "./preset-server.ts";

/** For a client's codec, which cannot see this package's dependencies. */
export * as cbor from "cborg";

export const METHOD = "test.restitch.subscribeTicks";

export function start(): Promise<PresetServer> {
  return host("ws", (http) => {
    const history = new History();
    const xrpc = createServer([
      {
        lexicon: 1,
        id: METHOD,
        defs: {
          main: {
            type: "subscription",
            parameters: { type: "params", properties: { cursor: { type: "integer" } } },
            message: { schema: { type: "union", refs: ["#tick"] } },
          },
          tick: { type: "object", required: ["seq"], properties: { seq: { type: "integer" } } },
        },
      },
    ]);
    xrpc.streamMethod(METHOD, async function* ({ params, signal }) {
      const place = history.placeAfter(params.cursor as number | undefined);
      if (place === undefined) throw new InvalidRequestError(UNKNOWN_CURSOR, "FutureCursor");
      for await (const { n } of history.follow(place, signal)) yield { $type: "#tick", seq: n };
    });

    // The library takes upgrades only from the server that the app's `listen` returns.
    const app = express();
    app.listen = () => http.on("request", app);
    app.use(xrpc.router).listen();
    return history.life;
  });
}
