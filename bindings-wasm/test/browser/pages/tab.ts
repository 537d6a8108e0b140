// A tab that the test drives: it connects with any protocol, and keeps all that it gets.

import * as custom from "restitch/custom";
import { indexedDbStore } from "restitch/indexeddb";
import * as jetstream from "restitch/jetstream";
import * as nostr from "restitch/nostr";

export interface Got {
  type: string;
  id?: string;
  event?: unknown;
  redelivered?: boolean;
  detail?: string;
}

const entries = { custom, jetstream, nostr };

const tab = {
  client: undefined as unknown as nostr.NostrClient,
  sub: undefined as unknown as nostr.NostrSubscription,
  got: [] as Got[],
  reports: [] as string[],
  /** The test's signer and token, which tell it that this tab has been asked. */
  signer: { signEvent: (template: unknown) => fromTest("sign", template) } as nostr.Signer,
  credentials: () => fromTest("credentials"),

  async connect(
    protocol: keyof typeof entries,
    { signer, credentials, database, ...options }: Record<string, unknown>,
  ) {
    tab.client = (await entries[protocol].connect({
      ...options,
      signer: signer && { ...tab.signer, ...(signer !== true && { getPublicKey: () => signer }) },
      credentials: credentials && tab.credentials,
      store: await indexedDbStore(database as string),
      onError: (error: nostr.RestitchError) => tab.reports.push(error.code),
    } as never)) as nostr.NostrClient;
  },

  listen(filter: unknown, options?: object): void {
    tab.sub = tab.client.subscribe(filter as never, options);
    tab.sub
      .run((item) => {
        const { type, redelivered } = item;
        const rest =
          item.type === "event"
            ? { id: item.id, event: item.event }
            : { detail: JSON.stringify(item) };
        tab.got.push({ type, redelivered, ...rest });
      })
      .catch((error) => tab.got.push({ type: "failed", detail: String(error) }));
  },
};

declare global {
  var page: typeof tab;
  var fromTest: (name: string, argument?: unknown) => Promise<never>;
}
globalThis.page = tab;
