import { createServer, STATUS_CODES, type IncomingMessage, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocketServer, type WebSocket } from "ws";
import { listen } from "../net/listen.ts";

export interface HttpRequest {
  method: string;
  /** Built from the Host header, so it is the URL that the client used, also behind the proxy. */
  url: URL;
  headers: IncomingMessage["headers"];
  body: string;
  /** Aborted when the client hangs up before the reply. */
  signal: AbortSignal;
}

export interface HttpReply {
  status: number;
  body: string | Buffer;
  type?: string;
  headers?: Record<string, string>;
}

export const jsonReply = (status: number, body: unknown, type = "application/json"): HttpReply => ({
  status,
  body: JSON.stringify(body),
  type,
});

export const NOT_FOUND: HttpReply = { status: 404, body: "not found" };

// Browser tests load their page from another port.
const CORS = {
  "access-control-allow-origin": "*",
  "access-control-allow-headers": "accept, authorization, content-type",
};
const CLOSE_REPLY_TIMEOUT_MS = 250;

const urlOf = (request: IncomingMessage) => new URL(`http://${request.headers.host}${request.url}`);

/** What the scripted servers share: a loopback port with HTTP and WebSockets, and restarts. */
export abstract class ScriptedServer {
  /** WebSockets accepted so far. */
  connections = 0;
  /** Sees each upgrade first, and may give a reply to send in its place, as a gateway would. */
  gateway?: (url: URL, headers: IncomingMessage["headers"]) => HttpReply | undefined;

  readonly #http = createServer((request, response) => void this.#serve(request, response));
  readonly #webSockets: WebSocketServer;
  readonly #tcp = new Set<Socket>();
  #port = 0;
  #down = false;

  /** With `deflates`, it accepts permessage-deflate from a client that offers it. */
  constructor(deflates = false) {
    const perMessageDeflate = deflates && { threshold: 0 };
    this.#webSockets = new WebSocketServer({ noServer: true, perMessageDeflate });
  }

  protected abstract accept(socket: WebSocket, url: URL, tcp: Socket): void;
  protected abstract respond(request: HttpRequest): HttpReply | Promise<HttpReply>;
  /** A reply to send in place of the upgrade. */
  protected refuseUpgrade?(url: URL, headers: IncomingMessage["headers"]): HttpReply | undefined;

  get url(): string {
    return `ws://127.0.0.1:${this.#port}`;
  }

  get httpUrl(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  get openConnections(): number {
    return this.#webSockets.clients.size;
  }

  /** Sends every client these exact bytes: a string as text, an array as a binary message. */
  sendRaw(frame: string | Uint8Array): void {
    for (const socket of this.#webSockets.clients) socket.send(frame);
  }

  /**
   * Closes every socket with `code` (1006: without a close frame) and resets new connections for
   * `downMs`. Stored data, logs and the port are kept.
   */
  async restart(code = 1012, downMs = 0): Promise<void> {
    this.#down = true;
    await this.#disconnect(code);
    if (downMs > 0) await sleep(downMs);
    this.#down = false;
  }

  async close(code = 1001): Promise<void> {
    this.#down = true;
    await this.#disconnect(code);
    await new Promise((resolve) => this.#http.close(resolve));
  }

  protected async listen(): Promise<this> {
    this.#http.on("connection", (tcp) => {
      if (this.#down) return void tcp.resetAndDestroy();
      this.#tcp.add(tcp);
      tcp.on("close", () => this.#tcp.delete(tcp));
    });
    this.#http.on("upgrade", (request, tcp, head) => this.#upgrade(request, tcp as Socket, head));
    this.#port = await listen(this.#http);
    return this;
  }

  async #disconnect(code: number): Promise<void> {
    const sockets = [...this.#webSockets.clients];
    const closed = Promise.all(sockets.map((s) => new Promise((done) => s.once("close", done))));
    if (code !== 1006) {
      for (const socket of sockets) socket.close(code);
      await Promise.race([closed, sleep(CLOSE_REPLY_TIMEOUT_MS, undefined, { ref: false })]);
    }
    for (const tcp of this.#tcp) tcp.destroy();
    await closed;
  }

  #upgrade(request: IncomingMessage, tcp: Socket, head: Buffer): void {
    // Resets are what these servers are for.
    tcp.on("error", () => {});
    const url = urlOf(request);
    const refusal =
      this.gateway?.(url, request.headers) ?? this.refuseUpgrade?.(url, request.headers);
    if (refusal) return void tcp.end(rawResponse(refusal));
    this.#webSockets.handleUpgrade(request, tcp, head, (socket) => {
      this.connections++;
      socket.on("error", () => {});
      this.accept(socket, url, tcp);
    });
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = "GET", headers } = request;
    if (method === "OPTIONS") return void response.writeHead(204, CORS).end();
    const hangUp = new AbortController();
    response.on("close", () => response.writableEnded || hangUp.abort());
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const url = urlOf(request);
    const reply = await this.respond({ method, url, headers, body, signal: hangUp.signal });
    response.writeHead(reply.status, {
      ...CORS,
      "content-type": reply.type ?? "text/plain",
      ...reply.headers,
    });
    response.end(reply.body);
  }
}

function rawResponse({ status, body, type = "text/plain", headers = {} }: HttpReply): string {
  return [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    "connection: close",
    `content-type: ${type}`,
    `content-length: ${Buffer.byteLength(body)}`,
    ...Object.entries(headers).map(([name, value]) => `${name}: ${value}`),
    "",
    body,
  ].join("\r\n");
}
