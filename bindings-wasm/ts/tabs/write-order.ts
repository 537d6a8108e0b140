// Keeps the writes that several tabs make to one custom server in order. Each tab's core is told of the
// oldest write that waits in another tab, and sends nothing until it has an older one.

import type { Channel } from "../channel.ts";
import type { Store } from "../store.ts";
import { hold } from "./locks.ts";
import { WRITES } from "./outbox-folder.ts";
import type { Site } from "./site.ts";

/** It sorts before every write's key. */
const BEFORE_ALL = "0";

/** The start of a lock's name, whose rest says which server the folder's writes are for. */
const labelOf = (folder: string): string => `server of ${folder} `;

export class WriteOrder {
  readonly #site: Site;
  readonly #store: Store;
  readonly #channel: Channel;
  #held: string[] = [];

  /** No write goes before the first `review`. */
  constructor(site: Site, store: Store, channel: Channel) {
    [this.#site, this.#store, this.#channel] = [site, store, channel];
    this.#waitBehind(BEFORE_ALL);
  }

  #ownLabel(folder: string): string {
    return labelOf(folder) + this.#channel.status.get().servers[0]?.url;
  }

  /** Tells the other tabs which server this folder is for, until the signal aborts. */
  async label(folder: string, left: AbortSignal): Promise<void> {
    const lock = await hold(this.#site.address(this.#ownLabel(folder)), { mode: "shared" });
    if (left.aborted) lock?.release();
    else left.addEventListener("abort", () => lock?.release());
  }

  isForOtherServer(folder: string): boolean {
    const labels = this.#held.filter((name) => name.startsWith(labelOf(folder)));
    return labels.length > 0 && !labels.includes(this.#ownLabel(folder));
  }

  /** Call when the other folders may have changed. A store that fails holds no write back. */
  async review(folders: string[]): Promise<void> {
    const keys: string[] = [];
    try {
      this.#held = await this.#site.held();
      for (const folder of folders.filter((folder) => !this.isForOtherServer(folder))) {
        for (const [key] of await this.#store.load(folder + WRITES))
          keys.push(key.slice(folder.length));
      }
    } finally {
      this.#waitBehind(keys.sort()[0]);
    }
  }

  #waitBehind(key?: string): void {
    // It fails only when the client has closed.
    this.#channel.share("waitBehind", 0, key).catch(() => {});
  }
}
