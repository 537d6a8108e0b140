import { readFile } from "node:fs/promises";
import { createServer, type RequestListener } from "node:http";
import { basename, extname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { listen } from "../../../../testkit/net/listen.ts";

/** Each has a port, and so an origin and storage, of its own. */
export interface Site {
  url: string;
  close(): void;
}

const TYPES: Record<string, string> = { ".html": "text/html", ".js": "text/javascript" };

async function serve(listener: RequestListener): Promise<Site> {
  const server = createServer(listener);
  const port = await listen(server);
  return { url: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}

export function serveFolder(folder: string, headers: Record<string, string> = {}): Promise<Site> {
  return serve(async (request, response) => {
    const { pathname } = new URL(request.url!, "http://127.0.0.1");
    const file = join(folder, pathname === "/" ? "index.html" : pathname);
    const body = await readFile(file).catch(() => undefined);
    const type = TYPES[extname(file)] ?? "application/octet-stream";
    response.writeHead(body ? 200 : 404, { "content-type": type, ...headers }).end(body);
  });
}

/** Serves a page that runs the script, and passes on the JSON that it posts. */
export async function serveScript<R>(script: URL, onReport?: (report: R) => void): Promise<Site> {
  const entryPoints = { page: fileURLToPath(script) };
  const output = { format: "esm", splitting: true, outdir: "/", write: false } as const;
  const { outputFiles } = await build({ entryPoints, bundle: true, ...output });
  const pages: Record<string, [type: string, body: string]> = {
    "/": ["text/html", '<!doctype html><body><script type="module" src="/page.js"></script>'],
  };
  for (const { path, text } of outputFiles) pages[`/${basename(path)}`] = ["text/javascript", text];
  return serve(async (request, response) => {
    // A page that is closed may not finish its request.
    const report = await text(request).catch(() => "");
    if (report) onReport?.(JSON.parse(report));
    const [type, body] = pages[request.url!.split("?")[0]!] ?? ["text/html", "<!doctype html>"];
    response.writeHead(200, { "content-type": type }).end(body);
  });
}
