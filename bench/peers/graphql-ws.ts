import { createClient } from "graphql-ws";
import type { OfficialFollower } from "../harness/contenders.ts";

const query = "subscription($after: Int) { tick(after: $after) { n } }";

export const follow: OfficialFollower<number> = ({ origin, saved, save, onEvent, onGap }) => {
  let pongTimer: NodeJS.Timeout | undefined;
  const client = createClient({
    url: origin,
    retryAttempts: Infinity,
    shouldRetry: () => true,
    keepAlive: 10_000,
    on: {
      ping(received) {
        if (!received) pongTimer = setTimeout(() => client.terminate(), 5000);
      },
      pong(received) {
        if (received) clearTimeout(pongTimer);
      },
    },
  });

  // The library knows no cursor, but sends this same object again on each new socket.
  const variables = { after: saved };
  const subscribe = () =>
    client.subscribe<{ tick: { n: number } }>(
      { query, variables },
      {
        next({ data }) {
          if (!data) return;
          onEvent(data.tick.n);
          save((variables.after = data.tick.n));
        },
        error() {
          onGap("error");
          variables.after = undefined;
          subscribe();
        },
        complete() {},
      },
    );
  subscribe();
};
