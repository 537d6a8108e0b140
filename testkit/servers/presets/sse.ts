// better-sse at /events. One stream carries every topic, as the name of its events.

import { createSession } from "better-sse";
import { History, UNKNOWN_CURSOR } from "./history.ts";
import { host } from "./host.ts";
import { admits, bearerOf, REFUSAL } from "./preset-server.ts";
import type { PresetServer, PresetServerOptions } from "./preset-server.ts";

export function start(options: PresetServerOptions = {}): Promise<PresetServer> {
  return host("http", (http) => {
    const history = new History();
    http.on("request", async (request, response) => {
      const { authorization, "last-event-id": cursor } = request.headers;
      const place = history.placeAfter(cursor as string | undefined);
      if (!admits(options, bearerOf(authorization))) return response.writeHead(401).end(REFUSAL);
      if (request.url !== "/events") return response.writeHead(403).end(REFUSAL);
      if (place === undefined) return response.writeHead(410).end(UNKNOWN_CURSOR);
      if (history.isOver(place)) return response.writeHead(204).end();

      const left = new AbortController();
      response.on("close", () => left.abort());
      const session = await createSession(request, response);
      for await (const { topic, n } of history.follow(place, left.signal)) {
        if (session.isConnected) session.push({ n }, topic, String(n));
      }
      // The session writes a turn later, and would lose its last events.
      setImmediate(() => response.end());
    });
    return history.life;
  });
}
