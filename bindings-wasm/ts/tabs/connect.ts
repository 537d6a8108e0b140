// Opens a client on a store that a site's tabs share.

import type { Channel, Setup } from "../channel.ts";

import { EVERY_TAB, type MakeChannel, type SiteConnect } from "../site.ts";
import type { ConnectOptions } from "../types.ts";
import { withCopies } from "./copies.ts";
import { confirmLocks } from "./locks.ts";
import { Outboxes } from "./outboxes.ts";
import { openMember } from "./share/member.ts";
import type { Site } from "./site.ts";

interface Args {
  name?: string;
  options?: { name?: string; [EVERY_TAB]?: boolean };
}

function open(
  site: Site,
  make: MakeChannel,
  setup: Setup,
  options: ConnectOptions,
  extra?: { role?: string },
): Channel {
  const isMember = extra?.role === "member";
  const shared = new Set<string>();
  const outboxes = new Outboxes(site, options.store!, setup.protocol, !isMember);
  const isPaused = (): boolean => channel.status.get().state === "paused";
  const store = withCopies(site, outboxes.store, (name) => shared.has(name), isPaused);
  const channel = make(setup, { ...options, store }, extra);
  if (!isMember && setup.protocol !== "jetstream") outboxes.attach(channel);
  const { line } = channel;
  const note = (name: string | undefined, isShared?: boolean) =>
    typeof name === "string" && (isShared ? shared.add(name) : shared.delete(name));
  channel.line = {
    ...line,
    call(name, args) {
      const { options } = args as Args;
      if (name === "subscribe") note(options?.name, isMember || options?.[EVERY_TAB]);
      return line.call(name, args);
    },
    request(name, args, signal) {
      // It must erase the store's records, and not a copy.
      if (name === "forget") note((args as Args).name, false);
      return line.request(name, args, signal);
    },
  };
  channel.confirmNames = confirmLocks;
  return channel;
}

export function connectOn(site: Site): SiteConnect {
  return async (make, setup, options) => {
    const openOnSite: MakeChannel = (...args) => open(site, make, ...args);
    if (!options.tabs) return openOnSite(setup, options);

    return openMember(site, openOnSite, setup, options);
  };
}
