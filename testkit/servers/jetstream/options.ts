import type { Wire } from "./wire.ts";

/** Read at each use, so a test may change them while the server runs. */
export interface JetstreamOptions {
  /** The wire at `url`. As on the real new server, v1 and v2 each serve the other's path too. */
  wire: Wire;
  /** The index of the oldest event that can still be replayed. */
  retainFrom: number;
  /** The seq of the log's first event. Instances differ in it. */
  firstSeq: number;
  /** Added to each event's time, as by an instance whose clock is off. */
  clockOffsetUs: number;
  /** A time cursor replays from the start of its segment of this many events (not on legacy). */
  segmentSize: number;
  /** v2 calls every past time cursor outdated, as the real one does before it seals a segment. */
  alwaysOutdated: boolean;
  /** Accepts connections and sends no events. Takes effect for new connections. */
  mute: boolean;
  /** Refuses with 503, as while starting. */
  unavailable: boolean;
  /** It compresses with this for a client that asks. A change takes effect for new connections. */
  dictionary?: Uint8Array;
  /** Gives what to send in place of a compressed event. */
  repack?(packed: Buffer, index: number): Buffer;
  /** It accepts permessage-deflate, as the real one does on v1. It is read at the start. */
  deflates?: boolean;
  /** Each new connection gets no event for this long, as the cost of a reconnect. */
  startDelayMs?: number;
  /** Drops a client, without a close frame, that blocks a write for this long. */
  writeTimeoutMs?: number;
}

export const DEFAULTS: JetstreamOptions = {
  wire: "v1",
  retainFrom: 0,
  firstSeq: 1,
  clockOffsetUs: 0,
  segmentSize: 1,
  alwaysOutdated: false,
  mute: false,
  unavailable: false,
};
