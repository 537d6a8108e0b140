// restitch on each preset's real server, as docs/protocols.md sets it up.

import type { CustomOptions } from "restitch/custom";
import { centrifuge, durableStreams, graphqlWs, socketIo, sse, trpc } from "restitch/protocols";
import type { Preset } from "../servers/presets/preset-server.ts";

interface SetUp {
  /** `origin` is where the server listens, without a path. */
  options(origin: string): CustomOptions;
  login(token: string): Pick<CustomOptions, "headers" | "values">;
  /** A subscription's own values. */
  values?(topic: string): Record<string, unknown>;
}

const bearer = (token: string) => ({ headers: { Authorization: `Bearer ${token}` } });
const connectionParams = (token: string) => ({ values: { connectionParams: { token } } });

export const SET_UPS: Record<Preset, SetUp> = {
  sse: {
    options: (origin) => ({ url: `${origin}/events`, protocol: sse() }),
    login: bearer,
  },
  durableStreams: {
    options: (origin) => ({ url: `${origin}/{topic}`, protocol: durableStreams() }),
    login: bearer,
  },
  socketIo: {
    options: (url) => ({ url, protocol: socketIo() }),
    login: (token) => ({ values: { auth: { token } } }),
  },
  centrifuge: {
    options: (origin) => ({ url: `${origin}/connection/websocket`, protocol: centrifuge() }),
    login: (token) => ({ values: { token } }),
  },
  trpc: {
    options: (url) => ({ url, protocol: trpc() }),
    login: connectionParams,
  },
  graphqlWs: {
    options: (url) => ({ url, protocol: graphqlWs({ cursor: "/tick/n", resumeWith: "after" }) }),
    login: connectionParams,
    // The alias gives every topic's events the one shape that `cursor` points into.
    values: (topic) => ({
      query: `subscription($after: Int) { tick: ${topic}(after: $after) { n } }`,
    }),
  },
};

/** The `n` that was published, which GraphQL wraps in its field's name. */
export function numberOf(event: unknown): number {
  const { tick = event } = event as { tick?: unknown };
  return (tick as { n: number }).n;
}
