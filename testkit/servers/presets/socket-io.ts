// Socket.IO with connection state recovery, at its default intervals. A topic is an event's name.

import { Server } from "socket.io";
import { host } from "./host.ts";
import { admits, REFUSAL } from "./preset-server.ts";
import type { PresetServer, PresetServerOptions } from "./preset-server.ts";

export interface SocketIoOptions extends PresetServerOptions {
  path?: string;
  namespace?: string;
}

export function start(options: SocketIoOptions = {}): Promise<PresetServer> {
  return host("ws", (http) => {
    const io = new Server(http, { connectionStateRecovery: {}, path: options.path });
    const namespace = io.of(options.namespace ?? "/");
    namespace.use((socket, next) =>
      next(admits(options, socket.handshake.auth.token) ? undefined : new Error(REFUSAL)),
    );
    // What a client emits goes to everyone, so that a test can see it arrive.
    namespace.on("connection", (socket) =>
      socket.onAny((topic: string, value: unknown) => namespace.emit(topic, value)),
    );
    return {
      publish: (topic, n) => namespace.emit(topic, { n }),
      listeners: () => namespace.sockets.size,
      end: () => namespace.disconnectSockets(),
      dispose: () => io.engine.close(),
    };
  });
}
