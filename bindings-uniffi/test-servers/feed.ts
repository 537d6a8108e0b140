// A server for the tests of each native host's event streams and binary messages.
//
// `/events?count=3&bytes=100` sends that many events, each with its number as its id, as fast as they
// are read. It starts after `Last-Event-ID`, and ends the response after `each` events if that is given.
// A WebSocket on any path gets each of its messages back as a binary one.
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { WebSocketServer } from "ws";
import { listen } from "../../testkit/net/listen.ts";

const ANSWERS: Record<string, [status: number, headers: Record<string, string>, body?: string]> = {
  "/refused": [403, {}, "members only"],
  "/page": [200, { "content-type": "text/html" }, "<p>Welcome"],
  "/moved": [307, { location: "/events?count=3" }],
  "/over": [204, {}],
};

export async function startFeed() {
  const seen = {
    /** The headers of each request for events, by their names in lower case. */
    visits: [] as Record<string, string>[],
    /** How many events have been written. */
    sent: 0,
    /** How many responses with events have not ended. */
    open: 0,
  };

  async function stream(response: ServerResponse, query: URLSearchParams, after: number) {
    const end = after + Number(query.get("each") ?? Infinity);
    const last = Math.min(end, Number(query.get("count")));
    const data = "x".repeat(Number(query.get("bytes") ?? 1));
    seen.open++;
    response.on("close", () => seen.open--);
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    for (let id = after + 1; id <= last; id++) {
      seen.sent++;
      if (!response.write(`id: ${id}\ndata: "${data}"\n\n`)) await once(response, "drain");
    }
    if (last === end) response.end();
  }

  const http = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url!, "http://127.0.0.1");
    response.setHeader("access-control-allow-origin", "*");
    response.setHeader("access-control-allow-headers", "*");
    const answer = ANSWERS[request.method === "OPTIONS" ? "/over" : pathname];
    if (answer) return void response.writeHead(answer[0], answer[1]).end(answer[2]);
    // Node reads each byte of a header as one character.
    const headers = Object.entries(request.headers).map(([name, value]) => [
      name,
      Buffer.from(String(value), "latin1").toString(),
    ]);
    seen.visits.push(Object.fromEntries(headers) as Record<string, string>);
    void stream(response, searchParams, Number(request.headers["last-event-id"] ?? 0));
  });
  new WebSocketServer({ server: http }).on("connection", (socket) => {
    socket.on("message", (message) => socket.send(message, { binary: true }));
    socket.on("error", () => {});
  });
  const close = () => http.close().closeAllConnections();
  return { url: `ws://127.0.0.1:${await listen(http)}`, seen, close };
}
