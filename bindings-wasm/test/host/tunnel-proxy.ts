// A forward proxy as offices run them: it tunnels with CONNECT, and only to loopback.

import { createServer } from "node:http";
import { connect, type Socket } from "node:net";
import { listen } from "../../../testkit/net/listen.ts";
import type { World } from "../nostr/world.ts";

export interface TunnelProxy {
  url: string;
  /** Each tunnel that was asked for. */
  tunnels: { target: string; login?: string }[];
  /** What CONNECT is answered with. Nothing leaves it unanswered. */
  status?: number;
}

export async function tunnelProxy(world: World): Promise<TunnelProxy> {
  const server = createServer((_request, response) => response.writeHead(405).end());
  const url = `http://127.0.0.1:${await listen(server)}`;
  const proxy: TunnelProxy = { url, tunnels: [], status: 200 };
  world.defer(() => server.close());
  server.on("connect", (request, client: Socket) => {
    world.defer(() => client.destroy());
    client.on("error", () => {});
    const tunnel = {
      target: request.url!,
      login: request.headers["proxy-authorization"],
    };
    proxy.tunnels.push(tunnel);
    if (!proxy.status) return;
    client.write(`HTTP/1.1 ${proxy.status} Answered\r\n\r\n`);
    if (proxy.status !== 200) return void client.end();
    const upstream = connect(Number(tunnel.target.split(":").at(-1)), "127.0.0.1");
    upstream.on("error", () => client.destroy());
    client.on("close", () => upstream.destroy());
    client.pipe(upstream).pipe(client);
  });
  return proxy;
}
