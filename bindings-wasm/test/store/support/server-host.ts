// Holds scripted servers for `remote.ts`: one JSON request a line in, one answer a line out.
import { createInterface } from "node:readline";
import { runInThisContext } from "node:vm";
import { ScriptedJetstream } from "../../../../testkit/servers/jetstream/server.ts";
import { PlantServer } from "../../../../testkit/servers/plant/server.ts";
import { RawServer } from "./raw-server.ts";

export interface HostRequest {
  id: number;
  /** A server's number, or nothing to start one. */
  server?: number;
  /** The kind of server to start, or the source of a function to call with the server. */
  code: string;
  argument?: unknown;
}

const servers = new Map<number, unknown>();

function start(kind: string, options: { firstSeq?: never }) {
  if (kind === "raw") return RawServer.start();
  if (kind === "jetstream") return ScriptedJetstream.start(options);
  return PlantServer.start({ ...options, firstSeq: BigInt(options.firstSeq ?? 1) });
}

async function answer({ id, server, code, argument }: HostRequest): Promise<unknown> {
  if (server !== undefined) return runInThisContext(`(${code})`)(servers.get(server), argument);
  const started = await start(code, argument as object);
  servers.set(id, started);
  return { server: id, url: started.url, httpUrl: started.httpUrl };
}

const asText = (_key: string, value: unknown) => (typeof value === "bigint" ? `${value}` : value);

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line) as HostRequest;
  void answer(request).then(
    (value) => console.log(JSON.stringify({ id: request.id, value }, asText)),
    (error) => console.log(JSON.stringify({ id: request.id, error: String(error) })),
  );
}
process.exit();
