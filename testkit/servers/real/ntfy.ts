import { join } from "node:path";
import { condaPackage } from "./install.ts";
import { launch } from "./launch.ts";
import type { RealServer } from "./real-server.ts";

const VERSION = "2.21.0";

export interface NtfyMessage {
  id: string;
  /** Unix seconds. */
  time: number;
  event: string;
  topic: string;
  message?: string;
}

/** A topic's socket is at `${url}/${topic}/ws`. */
export interface Ntfy extends RealServer {
  publish(topic: string, message: string): Promise<NtfyMessage>;
}

export async function installNtfy(): Promise<string> {
  return join(await condaPackage("ntfy", VERSION), "bin/ntfy");
}

// It contacts nobody unless given an upstream, Firebase, mail or web push, and none is set here.
const config = (port: number, keepaliveSeconds: number) => `
listen-http: 127.0.0.1:${port}
cache-file: cache.db
cache-startup-queries: pragma journal_mode = WAL; pragma synchronous = normal;
keepalive-interval: ${keepaliveSeconds}s
web-root: disable
visitor-request-limit-exempt-hosts: 127.0.0.1
visitor-subscription-limit: 1000
`;

/** ntfy, with its history in SQLite. It refuses a keepalive below 5 seconds. */
export async function startNtfy({ keepaliveSeconds = 45 } = {}): Promise<Ntfy> {
  const binary = await installNtfy();
  const server = await launch((port) => ({
    command: [binary, "serve", "--config", "server.yml"],
    files: { "server.yml": config(port, keepaliveSeconds) },
  }));
  return {
    ...server,
    async publish(topic, message) {
      const url = `${server.url.replace("ws", "http")}/${topic}`;
      // A kept-alive connection would be stale after a restart.
      const headers = { connection: "close" };
      const response = await fetch(url, { method: "POST", headers, body: message });
      if (!response.ok) throw new Error(`ntfy refused a message: ${await response.text()}`);
      return (await response.json()) as NtfyMessage;
    },
  };
}
