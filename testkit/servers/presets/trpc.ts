// tRPC over WebSocket, with its keepalive on. A topic is a procedure that yields tracked events.

import { initTRPC, tracked, TRPCError } from "@trpc/server";
import { applyWSSHandler } from "@trpc/server/adapters/ws";
import { WebSocketServer } from "ws";
import { BriefFailures } from "./brief-failures.ts";
import { History, UNKNOWN_CURSOR } from "./history.ts";
import { host } from "./host.ts";
import { admits, REFUSAL } from "./preset-server.ts";
import type { PresetServer, PresetServerOptions } from "./preset-server.ts";

interface Input {
  lastEventId?: string;
  /** Only events whose number is a multiple of this. */
  every?: number;
}

function routerOf(history: History, failures: BriefFailures) {
  const { procedure, router } = initTRPC.create({ isDev: false });
  const feed = (topic: string) =>
    procedure
      .input((input) => (input ?? {}) as Input)
      .subscription(async function* ({ input, signal }) {
        failures.throwIfDue();
        const place = history.placeAfter(input.lastEventId);
        if (place === undefined) {
          throw new TRPCError({ code: "PRECONDITION_FAILED", message: UNKNOWN_CURSOR });
        }
        for await (const { n } of history.follow(place, signal as AbortSignal, topic)) {
          if (n % (input.every ?? 1) === 0) yield tracked(String(n), { n });
        }
      });
  const secret = procedure.subscription((): AsyncIterable<never> => {
    throw new TRPCError({ code: "FORBIDDEN", message: REFUSAL });
  });
  return router({ tick: feed("tick"), tock: feed("tock"), secret });
}

export async function start(
  options: PresetServerOptions = {},
): Promise<PresetServer & { failures: BriefFailures }> {
  const failures = new BriefFailures();
  const server = await host("ws", (http) => {
    const history = new History();
    applyWSSHandler({
      wss: new WebSocketServer({ server: http }),
      router: routerOf(history, failures),
      keepAlive: { enabled: true },
      createContext({ info }) {
        if (admits(options, info.connectionParams?.token)) return {};
        throw new TRPCError({ code: "UNAUTHORIZED", message: REFUSAL });
      },
    });
    return history.life;
  });
  return { ...server, failures };
}
