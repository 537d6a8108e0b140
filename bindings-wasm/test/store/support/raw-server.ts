// An HTTP and WebSocket server that says only what a test tells it to, byte for byte.

import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import { type WebSocket, WebSocketServer } from "ws";
import { listen } from "../../../../testkit/net/listen.ts";
import { waitFor } from "../../../../testkit/net/wait-for.ts";

const PATIENCE_MS = 20_000;

export interface SeenRequest {
  url: string;
  /** Each value is read as UTF-8. */
  headers: Record<string, string>;
}

/** A binary message is a list of its bytes, so that it can cross as JSON. */
export type RawMessage = string | number[];

function asUtf8(headers: IncomingHttpHeaders): Record<string, string> {
  const read = (value: unknown) => Buffer.from(String(value), "latin1").toString();
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, read(value)]));
}

export class RawServer {
  url = "";
  httpUrl = "";
  /** Upgrades included. */
  readonly requests: SeenRequest[] = [];
  readonly responses: ServerResponse[] = [];
  readonly sockets: WebSocket[] = [];
  readonly received: RawMessage[] = [];
  /** How many parts `pour` has handed to the network. */
  poured = 0;
  /** Answers each HTTP request. */
  answer: (response: ServerResponse, request: SeenRequest) => unknown = (response) =>
    this.beginStream(response);

  readonly #http = createServer((request, response) => {
    const seen = { url: request.url!, headers: asUtf8(request.headers) };
    this.requests.push(seen);
    this.responses.push(response);
    this.answer(response, seen);
  });

  static async start(): Promise<RawServer> {
    const raw = new RawServer();
    new WebSocketServer({ server: raw.#http }).on("connection", (socket, request) => {
      raw.requests.push({ url: request.url!, headers: asUtf8(request.headers) });
      raw.sockets.push(socket);
      socket.on("error", () => {});
      socket.on("message", (data: Buffer, isBinary) =>
        raw.received.push(isBinary ? [...data] : data.toString()),
      );
    });
    const port = await listen(raw.#http);
    [raw.url, raw.httpUrl] = [`ws://127.0.0.1:${port}`, `http://127.0.0.1:${port}`];
    return raw;
  }

  /** How many responses the client has not hung up on, nor the server ended. */
  get openResponses(): number {
    return this.responses.filter((response) => !response.closed).length;
  }

  beginStream(response: ServerResponse, headers: Record<string, string> = {}): ServerResponse {
    response.writeHead(200, { "content-type": "text/event-stream", ...headers }).flushHeaders();
    return response;
  }

  /** Waits for the HTTP request with this index, and writes to its response. */
  async write(index: number, body: RawMessage): Promise<void> {
    await waitFor(() => this.responses[index], PATIENCE_MS);
    await new Promise((written) => this.responses[index]!.write(Buffer.from(body), written));
  }

  /** Waits for the WebSocket with this index, and sends it the messages. */
  async send(index: number, messages: RawMessage[]): Promise<void> {
    await waitFor(() => this.sockets[index], PATIENCE_MS);
    for (const message of messages) {
      this.sockets[index]!.send(typeof message === "string" ? message : Buffer.from(message));
    }
  }

  /** Writes the parts from one number to another, as fast as the client takes them. */
  async pour(
    response: ServerResponse,
    [first, last]: [number, number],
    part: (number: number) => string,
  ): Promise<void> {
    const closed = once(response, "close");
    for (let number = first; number <= last && !response.closed; number++) {
      this.poured++;
      if (!response.write(part(number))) await Promise.race([once(response, "drain"), closed]);
    }
  }

  close(): void {
    for (const socket of this.sockets) socket.terminate();
    this.#http.close().closeAllConnections();
  }
}
