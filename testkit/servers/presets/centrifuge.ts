// Centrifuge at /connection/websocket, built from testkit/centrifuge. A topic is a channel.

import { goBinary } from "../real/go.ts";
import { launch } from "../real/launch.ts";
import { type PresetServer, type PresetServerOptions, REFUSAL } from "./preset-server.ts";

export const installCentrifuge = (): Promise<string> => goBinary("centrifuge", ["CGO_ENABLED=0"]);

export async function start({ token = "" }: PresetServerOptions = {}): Promise<PresetServer> {
  const binary = await installCentrifuge();
  const server = await launch((port) => ({
    command: [binary, `-port=${port}`, `-token=${token}`, `-refusal=${REFUSAL}`],
    files: {},
  }));

  async function command(name: string, topic: string, body?: string): Promise<string> {
    const url = `${server.url.replace("ws", "http")}/${name}/${topic}`;
    // A kept-alive connection would be stale after a restart.
    const response = await fetch(url, { method: "POST", headers: { connection: "close" }, body });
    const answer = await response.text();
    if (!response.ok) throw new Error(`Centrifuge failed to ${name}: ${answer}`);
    return answer;
  }

  return {
    url: server.url,
    publish: async (topic, n) => void (await command("publish", topic, JSON.stringify({ n }))),
    listeners: async (topic) => Number(await command("listeners", topic)),
    end: async (topic) => void (await command("end", topic)),
    restartEmpty: () => server.restart(),
    stop: () => server.stop(),
  };
}
