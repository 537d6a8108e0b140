// Clients of a server that says only what a test tells it to.

import type { TestContext } from "node:test";
import { connect, type CustomItem, type CustomOptions } from "restitch/custom";
import { sse } from "restitch/protocols";
import { open, type Tape, until } from "../store/support/harness.ts";
import type { RawMessage, RawServer, SeenRequest } from "../store/support/raw-server.ts";
import type { Remote } from "../store/support/remote.ts";

export type Raw = Remote<RawServer>;

export const openStream = (t: TestContext, raw: Raw, options: Partial<CustomOptions> = {}) =>
  open(t, connect, { url: raw.httpUrl, protocol: sse(), ...options });

export const write = (raw: Raw, index: number, body: RawMessage) =>
  raw.do((s, given) => s.write(given.index, given.body), { index, body });

export const send = (raw: Raw, index: number, messages: RawMessage[]) =>
  raw.do((s, given) => s.send(given.index, given.messages), { index, messages });

export const cut = (raw: Raw, index: number) =>
  raw.do((s, at) => void s.responses[at]!.socket!.resetAndDestroy(), index);

/** Waits until there have been that many, and returns all of them. */
export async function requests(raw: Raw, count: number): Promise<SeenRequest[]> {
  await until(() => raw.do((s, wanted) => s.requests.length >= wanted, count));
  return raw.do((s) => s.requests);
}

export async function received(raw: Raw, count: number): Promise<RawMessage[]> {
  await until(() => raw.do((s, wanted) => s.received.length >= wanted, count));
  return raw.do((s) => s.received);
}

export const hungUp = (raw: Raw) => until(() => raw.do((s) => s.openResponses === 0));

/** Each event, and between them the reason of each gap. */
export const story = (tape: Tape<CustomItem>): unknown[] =>
  tape.items.flatMap((item) => {
    if (item.type === "caughtUp") return [];
    return [item.type === "event" ? item.event : `gap: ${item.reason}`];
  });

export const bytesOf = (text: string): number[] => [...new TextEncoder().encode(text)];
