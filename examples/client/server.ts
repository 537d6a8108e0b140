// Serves the page, tells it where to start, and restarts a relay when it asks.

import { readFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { join } from "node:path";
import { build } from "esbuild";
import type { Town } from "./town.ts";

const PAGE = join(import.meta.dirname, "page");
const POLICY =
  "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src data:; connect-src 'self' ws://127.0.0.1:*";

export async function clientServer(town: Town, restartMs = 5000): Promise<Server> {
  const entryPoints = [join(PAGE, "main.tsx")];
  const { outputFiles } = await build({ entryPoints, bundle: true, format: "esm", write: false });
  const start = { home: town.relays[0]!.url, accounts: town.pubkeys };
  const files = new Map<string, [type: string, body: Uint8Array | string]>([
    ["GET /", ["text/html", readFileSync(join(PAGE, "index.html"))]],
    ["GET /style.css", ["text/css", readFileSync(join(PAGE, "style.css"))]],
    ["GET /main.js", ["text/javascript", outputFiles[0]!.contents]],
    ["GET /start.json", ["application/json", JSON.stringify(start)]],
  ]);
  const restarting = new Set<unknown>();

  return createServer((request, response) => {
    const route = `${request.method} ${request.url}`;
    const file = files.get(route);
    // Unlike a POST, a PUT needs this server's consent if another site's page sends it.
    const relay = town.relays.find(({ url }) => route === `PUT /restart/${new URL(url).port}`);
    if (relay && !restarting.has(relay)) {
      restarting.add(relay);
      void relay.restart(restartMs).finally(() => restarting.delete(relay));
    }
    if (!file) return void response.writeHead(relay ? 202 : 404).end();
    const headers = {
      "content-type": `${file[0]};charset=utf-8`,
      "content-security-policy": POLICY,
    };
    response.writeHead(200, headers).end(file[1]);
  });
}
