// Renders both hooks under StrictMode, with whatever props the test gives.

import { createElement, StrictMode } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { connect, type Filter, type NostrClient } from "restitch/nostr";
import { indexedDbStore } from "restitch/indexeddb";
import { useOutbox, useStatus, useSubscription } from "restitch/react";

export interface Props {
  filter: Filter | null;
  name?: string;
  maxItems?: number;
  order?: "newestFirst";
  /** A second component uses the name, with this filter. */
  twin?: Filter;
  /** A new key mounts the component anew. */
  key?: string;
}

export interface View {
  state?: string;
  notes: string[];
  caughtUp: boolean;
  error?: string;
  phase?: string;
  hasOlder?: true;
  olderError?: string;
  waiting?: string[];
}

declare global {
  var render: (props: Props | null) => void;
  var connectTo: (relays: string | string[], database: string) => Promise<void>;
  var loadOlder: () => Promise<void>;
  var nostr: NostrClient;
  /** The length of the list in each render. */
  var lengths: number[];
  var handled: string[];
}

let client: NostrClient | undefined;
globalThis.handled = [];
globalThis.lengths = [];

function Notes({ filter, name, maxItems, order }: Props) {
  const status = useStatus(client);
  const waiting = useOutbox(client).map(({ event }) => event.content);
  const { events, caughtUp, error, ...feed } = useSubscription(client, filter && { ...filter }, {
    name,
    maxItems,
    order,
    onItem: async (item) => item.type === "event" && handled.push(item.event.content),
  });
  const notes = events.map(({ event }) => event.content);
  const view: View = {
    state: status?.state,
    notes,
    caughtUp,
    error: error?.code,
    phase: feed.status?.phase,
    olderError: feed.olderError?.code,
  };
  if (feed.hasOlder) view.hasOlder = true;
  if (waiting.length > 0) view.waiting = waiting;
  globalThis.loadOlder = feed.loadOlder;
  lengths.push(notes.length);
  return createElement("output", null, JSON.stringify(view));
}

function Twin({ twin, name }: Props) {
  const { events, error } = useSubscription(client, twin, { name });
  return createElement(
    "samp",
    null,
    error?.code ?? events.map(({ event }) => event.content).join(),
  );
}

const root = createRoot(document.body.appendChild(document.createElement("main")));
globalThis.render = (props) =>
  flushSync(() =>
    root.render(
      createElement(
        StrictMode,
        null,
        props && createElement(Notes, props),
        props?.twin && createElement(Twin, { ...props, key: "twin" }),
      ),
    ),
  );
globalThis.connectTo = async (relays, database) => {
  const retry = { initialDelayMs: 50, maxDelayMs: 200, restartSpreadMs: 50 };
  globalThis.nostr = client = await connect({
    relays,
    retry,
    store: await indexedDbStore(database),
  });
};
