// Which tabs share sockets: those with the same store, release, options and user.

import type { Channel, Setup } from "../../channel.ts";
import type { ConnectOptions } from "../../types.ts";

/** They differ between tabs that may share, or are told apart by `userOf`. Only their presence counts. */
const OWN_TO_A_TAB = ["store", "signer", "credentials", "onError", "log"];

function comparable(_key: string, value: unknown): unknown {
  if (typeof value === "function" || typeof value === "bigint") return String(value);
  if (value instanceof Map || value instanceof Set) return [...value];
  if (typeof value !== "object" || !value || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Who the servers will take this client for. It may prompt the user. */
export async function userOf(
  channel: Channel,
  setup: Setup,
  options: ConnectOptions,
  signal: AbortSignal,
): Promise<unknown> {
  const key = await setup.identify?.();
  if (!options.credentials || options.user != null) return key;
  const { relays, urls, url } = options as Record<string, unknown>;
  const [server] = [JSON.parse(channel.json({ servers: relays ?? urls ?? url })).servers].flat();
  // With no server to ask about, nothing is known of the user.
  if (!server) return crypto.randomUUID();
  const given = await channel.functions.credentials!({ server, attempt: 0 } as never, signal);
  return [key, { ...JSON.parse(given), expiresAt: undefined }];
}

/** A digest, since any script of the site can list the names of locks. */
export async function groupOf(
  channel: Channel,
  setup: Setup,
  changed: object,
  user: unknown,
): Promise<string> {
  const options: Record<string, unknown> = { ...setup.given, ...changed, signal: undefined };
  for (const name of OWN_TO_A_TAB) options[name] = !!options[name];
  const text = JSON.stringify([channel.module.build, setup.protocol, options, user], comparable);
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return `group ${btoa(String.fromCharCode(...new Uint8Array(digest)))}`;
}
