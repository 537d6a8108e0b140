import { join } from "node:path";
import { debianPackage, hasApt } from "./debian.ts";
import { installGo } from "./go.ts";
import { installOnce, run } from "./install.ts";
import { launch } from "./launch.ts";
import type { RealServer } from "./real-server.ts";

const VERSION = "v2.15.3";

async function buildNats(): Promise<string> {
  const dir = await installOnce(`nats-server-${VERSION}`, async (dir) => {
    const go = join(await installGo(), "go");
    const module = `github.com/nats-io/nats-server/v2@${VERSION}`;
    await run("env", `GOBIN=${dir}`, "CGO_ENABLED=0", go, "install", module);
  });
  return join(dir, "nats-server");
}

/** Debian's takes seconds to get. Elsewhere it is built from its makers' module. */
export async function installNats(): Promise<string> {
  const dir = hasApt && (await debianPackage("nats-server").catch(() => undefined));
  return dir ? join(dir, "usr/sbin/nats-server") : buildNats();
}

/** nats-server with its streams on disk. It opens no port for clusters or monitoring unless asked. */
export async function startNats(): Promise<RealServer> {
  const binary = await installNats();
  const server = await launch((port) => ({
    // By default it would listen on every address.
    command: [binary, "--addr", "127.0.0.1", "--port", String(port), "--jetstream", "-sd", "."],
    files: {},
  }));
  return { ...server, url: server.url.replace("ws:", "nats:") };
}
