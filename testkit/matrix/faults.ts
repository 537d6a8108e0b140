// What goes wrong in a trial. Each fault makes sure that the client misses some events.

import type { FaultProxy } from "../net/fault-proxy.ts";
import type { Producer } from "./producer.ts";

export interface Stage {
  proxy: FaultProxy;
  producer: Producer;
  killClient(): Promise<void>;
  startClient(): void;
}

export interface Fault {
  name: string;
  /** The client keeps its position in a file. */
  stored?: boolean;
  play(stage: Stage): Promise<void> | void;
}

const MISSED = 6;
/** Longer than any trial, so that what the server sends stays in the proxy. */
const HELD_MS = 3_600_000;

async function withEventsInFlight({ proxy, producer }: Stage, cut: () => void): Promise<void> {
  proxy.latencyMs = HELD_MS;
  await producer.more(MISSED);
  cut();
  proxy.latencyMs = 0;
}

export const CUT: Fault = {
  name: "Cut with events in flight",
  play: (stage) => withEventsInFlight(stage, () => stage.proxy.cut()),
};

export const HALF_OPEN: Fault = {
  name: "Half-open connection",
  play: ({ proxy }) => proxy.freeze(),
};

export const KILL: Fault = {
  name: "Client killed",
  stored: true,
  async play({ producer, killClient, startClient }) {
    await killClient();
    await producer.more(MISSED);
    startClient();
  },
};

export const LOST_HISTORY: Fault = {
  name: "Server returns without its history",
  async play({ proxy, producer }) {
    proxy.refuse();
    proxy.cut();
    await producer.more(MISSED);
    await producer.restartServerEmpty();
    await producer.more(MISSED);
    proxy.refuse(false);
  },
};

export const FAULTS = [CUT, HALF_OPEN, KILL, LOST_HISTORY];

/** As when a phone changes networks: the server takes the old connection to be alive. */
export const CLIENT_SIDE_CUT: Fault = {
  name: "Cut that only the client sees",
  play: (stage) => withEventsInFlight(stage, () => stage.proxy.cutClientSide()),
};
