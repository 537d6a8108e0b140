// Node's `fetch` and Bun's follow the proxy settings in the environment. `ws` and Bun's socket do not.

import type * as Http from "node:http";
import type * as Net from "node:net";
import type * as Tls from "node:tls";
import { builtin, environment, isBun } from "./runtime.ts";

type Environment = Record<string, string | undefined>;
type Connected = (error: Error | null, socket?: Net.Socket) => void;

const setting = (env: Environment, name: string) => env[name] ?? env[name.toUpperCase()];
const isSecure = (url: URL): boolean => /^(wss|https):$/.test(url.protocol);
const portOf = (url: URL): string => url.port || (isSecure(url) ? "443" : "80");
const unbracketed = (host: string): string => host.replace(/^\[|\]$/g, "");

function isExempt(url: URL, noProxy: string): boolean {
  if (noProxy === "*") return true;
  return noProxy.split(/[,\s]/).some((entry) => {
    const [, host = "", port] = /^(.+?)(?::(\d+))?$/.exec(entry.toLowerCase()) ?? [];
    if (port && port !== portOf(url)) return false;
    return /^[.*]/.test(host)
      ? url.hostname.endsWith(host.replace(/^\*/, ""))
      : url.hostname === host;
  });
}

function nodeProxyFor(url: URL): string | undefined {
  // The agent has the settings however Node was told to use them: by a flag or by the variable.
  const agent = builtin<{ globalAgent?: { options?: { proxyEnv?: Environment } } }>(
    "http",
  )?.globalAgent;
  const env =
    agent?.options?.proxyEnv ?? (environment().NODE_USE_ENV_PROXY === "1" ? environment() : {});
  const proxy = (isSecure(url) && setting(env, "https_proxy")) || setting(env, "http_proxy");
  return proxy && !isExempt(url, setting(env, "no_proxy") ?? "") ? proxy : undefined;
}

/** A tunnel even for `ws:`, since proxies drop the Upgrade header of a request that they forward. */
function tunnel(proxy: URL, url: URL, signal: AbortSignal, connected: Connected): void {
  const path = `${url.hostname}:${portOf(url)}`;
  const headers: Record<string, string> = { host: url.host };
  if (proxy.username) {
    const login = decodeURIComponent(`${proxy.username}:${proxy.password}`);
    headers["proxy-authorization"] = `Basic ${Buffer.from(login).toString("base64")}`;
  }
  const [host, port] = [unbracketed(proxy.hostname), portOf(proxy)];
  // Without it, the proxy's certificate would be checked against the Host header.
  const servername = serverName(host);
  const request = {
    host,
    port,
    servername,
    path,
    headers,
    signal,
    method: "CONNECT",
    agent: false,
  };
  builtin<typeof Http>(isSecure(proxy) ? "https" : "http")!
    .request(request)
    .on("error", connected)
    .on("connect", ({ statusCode }, socket) => {
      if (statusCode === 200) return connected(null, socket);
      socket.destroy();
      connected(new Error(`the proxy answered HTTP ${statusCode}`));
    })
    .end();
}

/** TLS allows no address as a server's name. */
function serverName(host: string): string {
  return builtin<typeof Net>("net")!.isIP(host) ? "" : host;
}

/** The options that send `ws` or Bun's socket by `fetch`'s route. Nothing means directly. */
export function proxyOptions(
  target: string,
  isWs: boolean,
  signal: AbortSignal,
): object | undefined {
  if (isBun()) {
    // Bun applies NO_PROXY by itself.
    const proxy = setting(environment(), isSecure(new URL(target)) ? "https_proxy" : "http_proxy");
    return proxy ? { proxy } : undefined;
  }
  if (!isWs) return undefined;
  const url = new URL(target);
  const proxy = nodeProxyFor(url);
  if (!proxy) return undefined;
  return {
    createConnection(options: Tls.ConnectionOptions, connected: Connected): void {
      tunnel(new URL(proxy), url, signal, (error, socket) => {
        if (error || !isSecure(url)) return connected(error, socket);
        const servername = options.servername ?? serverName(unbracketed(url.hostname));
        const secured = { ...options, path: undefined, socket, servername };
        connected(null, builtin<typeof Tls>("tls")!.connect(secured));
      });
    },
  };
}
