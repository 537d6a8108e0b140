import { createTRPCUntypedClient, createWSClient, wsLink } from "@trpc/client";
import Ws from "ws";
import type { OfficialFollower } from "../harness/contenders.ts";

export const follow: OfficialFollower<string> = ({ origin, saved, save, onEvent, onGap }) => {
  // After a missed pong the library waits for the socket to close, and only `ws` gives up on that.
  const WebSocket = Ws as unknown as typeof globalThis.WebSocket;
  const socket = createWSClient({ url: origin, WebSocket, keepAlive: { enabled: true } });
  const client = createTRPCUntypedClient({ links: [wsLink({ client: socket })] });
  const subscribe = (lastEventId?: string) =>
    client.subscription(
      "tick",
      { lastEventId },
      {
        onData(event) {
          const { id, data } = event as { id: string; data: { n: number } };
          onEvent(data.n);
          save(id);
        },
        onError({ data }) {
          if (data?.code !== "PRECONDITION_FAILED") return;
          onGap(data.code);
          subscribe();
        },
      },
    );
  subscribe(saved);
};
