// Gives each replica an outbox folder of its own, and takes on the writes of one that has gone.

import type { ClientBase } from "pg";
import type { Channel } from "../channel.ts";
import type { Store } from "../store.ts";
import { OutboxFolder } from "../tabs/outbox-folder.ts";
import { openOutbox } from "../tabs/outboxes.ts";
import { failure, pause } from "./database.ts";
import type { Replica } from "./replica.ts";

const WHAT = "cannot take on another replica's writes";

const isOutbox = (name: string): boolean => name.includes("/@");

export class Outboxes {
  /** What the core is given in place of the replica. */
  readonly store: Store;
  readonly #replica: Replica;
  readonly #protocol: string;
  readonly #folder: OutboxFolder;

  constructor(replica: Replica, protocol: string) {
    [this.#replica, this.#protocol] = [replica, protocol];
    const site: ConstructorParameters<typeof OutboxFolder>[0] = {
      address: (name) => name,
      held: async () => [],
      claim: (name, options) => replica.claim(name, options),
      commitWhole: (puts, deletes) => replica.commit(puts, deletes, isOutbox),
    };
    this.#folder = new OutboxFolder(site, replica, protocol, true, {
      taken() {},
      changed() {},
      isIdle: () => false,
    });
    this.store = this.#folder.store;
  }

  /** Runs until the client has closed. */
  async inheritFor(channel: Channel): Promise<void> {
    const { database, tables, closed } = this.#replica;
    const find = (db: ClientBase) => tables.abandonedOutboxes(db, this.#protocol);
    while (!closed.aborted) {
      try {
        // A paused client would keep the writes from a replica that can send them.
        if (channel.status.get().state !== "paused") {
          const folders = await database.persist(WHAT, find, tables.leaseMs, closed);
          for (const folder of folders ?? []) await this.#inherit(channel, folder);
        }
      } catch (error) {
        if (!closed.aborted) database.report(failure(WHAT, error));
      }
      await pause(tables.leaseMs / 4, closed);
    }
  }

  async #inherit(channel: Channel, folder: string): Promise<void> {
    // This takes the first free folder, which may be the one in question.
    await openOutbox(channel.line);
    if (folder === this.#folder.own) return;
    const lock = await this.#replica.claim(folder, { signal: this.#replica.closed, ifFree: true });
    if (!lock) return;
    try {
      const records = await this.#folder.read(folder);
      await this.#folder.moveIn(folder, records, () => {
        for (const [key, value] of records) channel.host.core?.addRecord(key, value);
        return channel.share("adoptOutbox", 0);
      });
    } finally {
      lock.release();
    }
  }
}
