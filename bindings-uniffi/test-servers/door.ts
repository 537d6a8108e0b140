// A server for the Swift and Kotlin tests that gives every request one answer, and remembers each.
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { WebSocketServer } from "ws";
import { listen } from "../../testkit/net/listen.ts";

export interface DoorOptions {
  /** Without one it accepts sockets, and says nothing on them. */
  status?: number;
  headers?: Record<string, string>;
}

export async function startDoor({ status, headers = {} }: DoorOptions) {
  const visits: IncomingHttpHeaders[] = [];
  const remember = (request: IncomingMessage) => visits.push(request.headers);
  // Node hands an upgrade to this listener when there is no other.
  const http = createServer((request, response) => {
    remember(request);
    response.writeHead(status ?? 404, { ...headers, connection: "close" }).end();
  });
  if (!status) {
    new WebSocketServer({ server: http }).on("connection", (socket, request) => {
      remember(request);
      socket.on("error", () => {});
    });
  }
  return { url: `ws://127.0.0.1:${await listen(http)}`, visits, close: () => void http.close() };
}
