// Node's own WebSocket does not say why a dial failed, and cannot drop a peer that never answers a
// close, which keeps the process alive. Its HTTP client's diagnostics channels show what is needed.

import type { WebSocketLike } from "../types.ts";
import { createSocket } from "./create-socket.ts";
import { Refusal } from "./refusal.ts";
import { onDiagnostic } from "./runtime.ts";

export interface Handshake {
  refusal?: Refusal;
  /** Why no response came. */
  error?: unknown;
  /** The connection that the request went out on. */
  tcp?: { destroy(): void };
}

interface Request {
  upgrade?: string | null;
  /** Names and values in turn. */
  headers?: unknown;
}

interface Message {
  request: Request;
  response: { statusCode: number; headers: unknown };
  chunk: Uint8Array;
  error: unknown;
  socket?: Handshake["tcp"];
}

const handshakes = new WeakMap<object, Handshake>();
/** The upgrade requests made by the constructor that is running. */
let created: Request[] | undefined;
let isWatching = false;

function onRequest(name: string, note: (handshake: Handshake, message: Message) => unknown): void {
  onDiagnostic<Message>(`undici:${name}`, (message) => {
    const handshake = handshakes.get(message.request);
    if (handshake) note(handshake, message);
  });
}

function watch(): void {
  isWatching = true;
  onDiagnostic<Message>(
    "undici:request:create",
    ({ request }) => request.upgrade && created?.push(request),
  );
  onRequest("client:sendHeaders", (handshake, { socket }) => (handshake.tcp = socket));
  onRequest("request:headers", (handshake, { response: { statusCode, headers } }) => {
    const raw = Array.isArray(headers) ? headers : Object.entries(headers ?? {}).flat();
    if (statusCode < 200) return;
    handshake.refusal = new Refusal(statusCode, raw);
    // It may go back to the pool that `fetch` uses.
    handshake.tcp = undefined;
  });
  onRequest("request:bodyChunkReceived", ({ refusal }, { chunk }) => refusal?.add(chunk));
  onRequest("request:error", (handshake, { error }) => (handshake.error = error));
}

/** Node's own WebSocket always offers it, and has no option against that. */
function dropDeflate({ headers }: Request): void {
  if (!Array.isArray(headers)) return;
  const at = headers.findIndex((name) => /^sec-websocket-extensions$/i.test(name));
  if (at % 2 === 0) headers.splice(at, 2);
}

/**
 * Makes a socket, with a record that fills in if that is Node's own. It takes no callback, since
 * webpack 5.114 inlines one here and then confuses its variables with these.
 */
export function createWatchedSocket(
  ...dial: Parameters<typeof createSocket>
): [WebSocketLike, Handshake] {
  if (!isWatching) watch();
  const [before, requests] = [created, [] as Request[]];
  const handshake: Handshake = {};
  created = requests;
  try {
    const socket = createSocket(...dial);
    // Of several, there is no telling which is this socket's.
    const [options, target] = dial;
    if (requests.length === 1) handshakes.set(requests[0]!, handshake);
    if (requests.length === 1 && target.deflate === false && !options.transport)
      dropDeflate(requests[0]!);
    return [socket, handshake];
  } finally {
    created = before;
  }
}
