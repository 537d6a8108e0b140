import { invalid } from "../errors.ts";
import type { ConnectOptions, DialTarget, WebSocketLike } from "../types.ts";
import { proxyOptions } from "./proxy.ts";
import { isBrowser, isBun } from "./runtime.ts";
import { utf8Headers } from "./utf8.ts";

export type SocketOptions = Pick<ConnectOptions, "WebSocket" | "transport" | "leaveOpen">;

/** On a class from `webSocketOver`: the runtime's own, whose place an app may give to that class. */
export const REPLACED: unique symbol = /* @__PURE__ */ Symbol.for("restitch.replacedWebSocket");

export function runtimeWebSocket(): typeof WebSocket {
  const current = globalThis.WebSocket as typeof WebSocket & { [REPLACED]?: typeof WebSocket };
  return current && REPLACED in current ? current[REPLACED]! : current;
}

export function checkHasWebSocket({ transport, WebSocket }: SocketOptions): void {
  if (!transport && !(WebSocket ?? runtimeWebSocket())) {
    throw invalid("WebSocket", "is required, as this runtime has none; pass the `ws` package's");
  }
}

/** Starts a dial with the app's socket or the runtime's. `signal` ends a wait for a proxy. */
export function createSocket(
  options: SocketOptions,
  target: DialTarget,
  signal: AbortSignal,
): WebSocketLike {
  if (options.transport) return options.transport(target);
  const Socket = options.WebSocket ?? runtimeWebSocket();
  const { url, protocols } = target;
  const headers = utf8Headers(target.headers);
  const isWs = "on" in (Socket.prototype ?? {});
  // Another class may take its second argument for the subprotocols.
  const takesOptions = isWs || Socket === runtimeWebSocket();
  const route = takesOptions ? proxyOptions(url, isWs, signal) : undefined;
  const plain =
    target.deflate === false && (isWs || (takesOptions && isBun()))
      ? { perMessageDeflate: false }
      : undefined;
  if (!route && !plain && Object.keys(headers).length === 0) {
    return protocols.length === 0 ? new Socket(url) : new Socket(url, protocols);
  }
  if (!options.WebSocket && isBrowser()) {
    throw new Error("a browser cannot send headers; put the token in `url` or `protocols`");
  }
  // `ws` takes its options third, and Node and Bun second.
  const args = isWs
    ? [protocols, { headers, ...route, ...plain }]
    : [{ protocols, headers, ...route, ...plain }];
  return new Socket(url, ...(args as [never]));
}
