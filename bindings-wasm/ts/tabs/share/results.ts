// Takes the results of writes that no caller waited for from a hub to a member that reads `results()`.

import type { Channel } from "../../channel.ts";
import type { RestitchError } from "../../errors.ts";
import { BatchItem } from "../../items.ts";
import { Stream } from "../../subscription.ts";
import type { ResultItem } from "../../types.ts";
import type { Changes } from "../changes.ts";
import { Gone } from "../link.ts";
import type { Guest } from "./guest.ts";

/** A result stays in the hub's outbox until it is in a member's. It goes to the tab that wrote, if that reads. */
export async function forwardResults(
  channel: Channel,
  guests: Set<Guest>,
  readers: Changes,
  stopped: AbortSignal,
): Promise<void> {
  const nextReader = async (id = ""): Promise<Guest> => {
    for (;;) {
      const reading = [...guests].filter((guest) => guest.readsResults);
      const reader =
        reading.find((guest) => guest.queued.delete(id)) ??
        reading.find((guest) => guest.shownAt) ??
        reading[0];
      if (reader) return reader;
      await readers.next(stopped);
    }
  };
  const report = (error: RestitchError) => stopped.aborted || channel.host.tell(error);
  const forward = async (item: ResultItem<unknown>): Promise<void> => {
    try {
      await (
        await nextReader(item.id)
      ).link.ask("result", BatchItem.text(item as never, "payload"));
      item.ack();
    } catch (error) {
      if (!(error instanceof Gone)) throw error;
      await forward(item);
    }
  };
  try {
    await nextReader();
    for await (const item of Stream.results<ResultItem<unknown>>(channel, { ack: "manual" })) {
      // A frozen tab must not hold back the results of the others.
      forward(item).catch(report);
    }
  } catch (error) {
    report(error as RestitchError);
  }
}
