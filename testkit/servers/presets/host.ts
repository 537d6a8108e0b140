// Runs a Node server in this process, so that it can crash and return on the same port.

import { createServer, type Server } from "node:http";
import type { Socket } from "node:net";
import { listen } from "../../net/listen.ts";
import { freePort } from "../real/real-server.ts";
import type { PresetServer } from "./preset-server.ts";

/** One life of a server, from a start to the next crash. */
export interface Life {
  publish(topic: string, n: number): unknown;
  listeners(topic: string): number;
  end(topic: string): unknown;
  /** Frees what the server holds. Its sockets are gone by then. */
  dispose?(): unknown;
}

type Mount = (http: Server) => Life | Promise<Life>;

async function live(mount: Mount, port: number): Promise<Life & { crash(): Promise<void> }> {
  const http = createServer({ noDelay: true });
  // `closeAllConnections` leaves out those that became WebSockets.
  const sockets = new Set<Socket>();
  http.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
  });
  const life = await mount(http);
  await listen(http, port);
  return {
    ...life,
    async crash() {
      const closed = new Promise((resolve) => http.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
      await life.dispose?.();
    },
  };
}

export async function host(scheme: "http" | "ws", mount: Mount): Promise<PresetServer> {
  const port = await freePort();
  let life = await live(mount, port);
  return {
    url: `${scheme}://127.0.0.1:${port}`,
    publish: async (topic, n) => void (await life.publish(topic, n)),
    listeners: async (topic) => life.listeners(topic),
    end: async (topic) => void (await life.end(topic)),
    async restartEmpty() {
      await life.crash();
      life = await live(mount, port);
    },
    stop: () => life.crash(),
  };
}
