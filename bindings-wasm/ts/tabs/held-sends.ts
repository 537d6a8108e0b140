// Keeps a tab that has just thawed from sending a write which another tab has taken on meanwhile.

import type { Connection, Dial } from "../host/host.ts";
import { confirmLocks } from "./locks.ts";

const NO_CLOSE_FRAME = 1006;

/** `outbox` gives the signal that aborts when this tab's outbox is lost, while it has one. */
export function holdingSends(dial: Dial, outbox: () => AbortSignal | undefined): Dial {
  return (core, id, ...target): Connection => {
    const socket = dial(core, id, ...target);
    let held: string[] | undefined;
    const release = (lost: boolean): void => {
      const frames = held;
      held = undefined;
      try {
        // The core dials again, and sends what is still its own.
        if (frames && lost) throw new Error("another tab has taken on this tab's writes");
        for (const text of frames ?? []) socket.send?.(text);
      } catch (error) {
        core.closed(id, NO_CLOSE_FRAME, (error as Error).message);
      }
    };
    return {
      send(text) {
        const left = outbox();
        const confirming = !held && left && confirmLocks();
        if (confirming) void confirming.then(() => release(left.aborted));
        if (held || confirming) (held ??= []).push(text);
        else socket.send?.(text);
      },
      ping: () => socket.ping?.(),
      pauseReads: (paused) => socket.pauseReads(paused),
      close() {
        release(false);
        socket.close();
      },
    };
  };
}
