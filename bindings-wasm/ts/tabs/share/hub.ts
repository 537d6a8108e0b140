// The client that has a group's sockets. It runs in whichever tab holds the group's lock.

import type { Channel, Setup } from "../../channel.ts";
import type { CoreError } from "../../errors.ts";
import type { HostFunction } from "../../host/calls.ts";
import type { MakeChannel } from "../../site.ts";
import type { ConnectOptions } from "../../types.ts";
import { Changes, delay, first } from "../changes.ts";
import { Gone } from "../link.ts";
import { serve } from "../service.ts";
import { Guest } from "./guest.ts";
import { type News, plain } from "./messages.ts";
import { forwardResults } from "./results.ts";

/** The callbacks that may show the user a prompt. */
const PROMPTS = ["credentials", "sign", "auth"];
/** A tab that says it is shown may be frozen all the same. */
const PING_MS = 1000;

export interface HubSetup {
  make: MakeChannel;
  setup: Setup;
  options: ConnectOptions;
  /** Those of the tab that it runs in, which answers when none is shown. */
  functions: Record<string, HostFunction>;
  isPaused: boolean;
}

/** Serves the address until the signal aborts, and resolves once it has closed. */
export async function runHub(address: string, hub: HubSetup, stopped: AbortSignal): Promise<void> {
  if (stopped.aborted) return;
  const guests = new Set<Guest>();
  const readers = new Changes();
  const channel = openChannel(hub, guests);
  if (hub.isPaused) void channel.request("pause").catch(() => {});
  serve(address, stopped, (link) => {
    const guest = new Guest(channel, link, readers);
    guests.add(guest);
    link.closed.addEventListener("abort", () => guests.delete(guest));
    return guest.answer;
  });
  void forwardResults(channel, guests, readers, stopped);
  // Within the event, since a page that is freezing runs nothing later.
  await new Promise((resolve) => stopped.addEventListener("abort", () => resolve(channel.close())));
}

function openChannel({ make, setup, options, functions }: HubSetup, guests: Set<Guest>): Channel {
  const tellAll = (add: (news: News) => unknown) => guests.forEach((guest) => guest.tell(add));
  const prompts = PROMPTS.map((name): [string, HostFunction] => [
    name,
    async (argument, signal) =>
      (await askShown(guests, name, argument, signal)) ?? functions[name]!(argument, signal),
  ]);
  return make(
    { ...setup, functions: { ...setup.functions, ...Object.fromEntries(prompts) } },
    {
      ...options,
      onError: (error) => tellAll((news) => news.reports.push(error.toJSON() as CoreError)),
      log: options.log && ((entry) => tellAll((news) => news.entries.push(plain(entry)))),
    },
    // Each member journals for itself.
    { role: "hub", logErrors: !options.onError, journal: false },
  );
}

/** The answer of the tab that was shown last, or nothing if none is shown. */
async function askShown(
  guests: Set<Guest>,
  name: string,
  argument: unknown,
  signal: AbortSignal,
): Promise<string | undefined> {
  const shown = [...guests].filter((guest) => guest.shownAt !== undefined);
  for (const { link } of shown.sort((a, b) => b.shownAt! - a.shownAt!)) {
    try {
      const isAwake = await first(signal, (signal) => [
        link.ask("ping", undefined, signal).then(() => true),
        delay(PING_MS, signal).then(() => false),
      ]);
      if (isAwake) return await link.ask<string>("function", { name, argument }, signal);
    } catch (error) {
      if (!(error instanceof Gone)) throw error;
    }
  }
  return undefined;
}
