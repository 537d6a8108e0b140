// The Durable Streams reference server, with a JSON stream at /<topic>.

import { type IncomingMessage, request as forward, type ServerResponse } from "node:http";
import { pipeline } from "node:stream";
import { DurableStreamTestServer } from "@durable-streams/server";
import { host } from "./host.ts";
import { admits, bearerOf, REFUSAL, TOPICS } from "./preset-server.ts";
import type { PresetServer, PresetServerOptions } from "./preset-server.ts";

async function send(url: string, init: RequestInit): Promise<void> {
  const headers = { "content-type": "application/json", ...init.headers };
  const response = await fetch(url, { ...init, headers });
  const answer = await response.text();
  if (!response.ok) throw new Error(`${init.method} ${url} got ${response.status}: ${answer}`);
}

function passOn(origin: string, request: IncomingMessage, response: ServerResponse): void {
  const { method, headers, url: path } = request;
  const upstream = forward(origin, { method, headers, path, agent: false }, (answer) => {
    response.writeHead(answer.statusCode ?? 502, answer.headers);
    pipeline(answer, response, () => {});
  });
  upstream.on("error", () => response.destroy());
  response.on("close", () => upstream.destroy());
  request.pipe(upstream);
}

/** The protocol leaves login to a gateway, so one stands before the server and changes no byte. */
export function start(options: PresetServerOptions = {}): Promise<PresetServer> {
  return host("http", async (gateway) => {
    const server = new DurableStreamTestServer({ port: 0, host: "127.0.0.1" });
    const origin = await server.start();
    for (const topic of TOPICS) await send(`${origin}/${topic}`, { method: "PUT" });

    const readers = new Set<IncomingMessage>();
    gateway.on("request", (request, response) => {
      const isAdmitted = admits(options, bearerOf(request.headers.authorization));
      if (!isAdmitted) return response.writeHead(401).end(REFUSAL);
      if (request.url?.startsWith("/secret")) return response.writeHead(403).end(REFUSAL);
      readers.add(request);
      response.on("close", () => readers.delete(request));
      passOn(origin, request, response);
    });
    return {
      publish: (topic, n) =>
        send(`${origin}/${topic}`, { method: "POST", body: JSON.stringify({ n }) }),
      listeners: (topic) => [...readers].filter(({ url }) => url?.startsWith(`/${topic}?`)).length,
      end: (topic) =>
        send(`${origin}/${topic}`, { method: "POST", headers: { "stream-closed": "true" } }),
      dispose: () => server.stop(),
    };
  });
}
