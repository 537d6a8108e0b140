// The scripted servers need Node. They run in a child, so that the tests can run under Bun too.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { after, type TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import type {
  JetstreamOptions,
  ScriptedJetstream,
} from "../../../../testkit/servers/jetstream/server.ts";
import type { PlantOptions, PlantServer } from "../../../../testkit/servers/plant/server.ts";
import type { RawServer } from "./raw-server.ts";
import type { HostRequest } from "./server-host.ts";

export interface Remote<S> {
  url: string;
  httpUrl: string;
  /** Runs in the server's process, so `act` can use nothing but its two parameters. */
  do<R, A = undefined>(act: (server: S, argument: A) => R, argument?: A): Promise<Awaited<R>>;
}

type Answer = { id: number; value?: unknown; error?: string };

/** Call once in each test file. */
export function remoteServers() {
  const program = fileURLToPath(new URL("server-host.ts", import.meta.url));
  const node = process.versions.bun ? "node" : process.execPath;
  const host = spawn(node, [program], { stdio: ["pipe", "pipe", "inherit"] });
  after(() => void host.stdin.end());

  const waiting = new Map<number, (answer: Answer) => void>();
  createInterface({ input: host.stdout }).on("line", (line) => {
    const answer = JSON.parse(line) as Answer;
    waiting.get(answer.id)?.(answer);
  });

  async function ask<T>(request: Omit<HostRequest, "id">): Promise<T> {
    const id = waiting.size;
    host.stdin.write(`${JSON.stringify({ id, ...request })}\n`);
    const { value, error } = await new Promise<Answer>((resolve) => waiting.set(id, resolve));
    if (error) throw new Error(`The server's process said: ${error}`);
    return value as T;
  }

  async function start<S>(t: TestContext, code: string, argument: object): Promise<Remote<S>> {
    type Started = { server: number; url: string; httpUrl: string };
    const { server, ...urls } = await ask<Started>({ code, argument });
    t.after(() => ask({ server, code: "(server) => server.close()" }));
    return { ...urls, do: (act, argument) => ask({ server, code: String(act), argument }) };
  }

  return {
    raw: (t: TestContext) => start<RawServer>(t, "raw", {}),
    jetstream: (t: TestContext, options: Partial<JetstreamOptions> = {}) =>
      start<ScriptedJetstream>(t, "jetstream", options),
    plant: (
      t: TestContext,
      options: Partial<Omit<PlantOptions, "firstSeq"> & { firstSeq: string }> = {},
    ) => start<PlantServer>(t, "plant", options),
  };
}
