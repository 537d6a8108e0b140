// How a store that tabs or replicas share takes part in `connect`. Its code is in `tabs/` and `postgres/`,
// and only an app that has such a store pays for it.

import type { Channel, Setup } from "./channel.ts";
import type { ConnectOptions } from "./types.ts";

/** On a store: its `SiteConnect`. */
export const SITE: unique symbol = /* @__PURE__ */ Symbol.for("restitch.site");

/** In a subscription's options: each tab gets every item under its name, and one at a time saves. */
export const EVERY_TAB: unique symbol = /* @__PURE__ */ Symbol.for("restitch.everyTab");

/** Makes a plain channel. `extra` are options of the core that no app can give. */
export type MakeChannel = (setup: Setup, options: ConnectOptions, extra?: object) => Channel;

export type SiteConnect = (
  make: MakeChannel,
  setup: Setup,
  options: ConnectOptions,
) => Promise<Channel>;
