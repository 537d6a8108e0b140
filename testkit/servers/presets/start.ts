// Starts the real server of a preset. Each is loaded only when it is wanted.

import type { Preset, PresetServer, PresetServerOptions } from "./preset-server.ts";

const MODULES = {
  sse: () => import("./sse.ts"),
  durableStreams: () => import("./durable-streams.ts"),
  socketIo: () => import("./socket-io.ts"),
  centrifuge: () => import("./centrifuge.ts"),
  trpc: () => import("./trpc.ts"),
  graphqlWs: () => import("./graphql-ws.ts"),
};

export async function startServer(
  preset: Preset,
  options?: PresetServerOptions,
): Promise<PresetServer> {
  return (await MODULES[preset]()).start(options);
}
