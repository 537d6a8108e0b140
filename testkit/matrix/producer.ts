// Publishes steadily, whatever happens to the client.

import { setTimeout as sleep } from "node:timers/promises";
import { waitFor } from "../net/wait-for.ts";
import type { PresetServer } from "../servers/presets/preset-server.ts";

const INTERVAL_MS = 100;
const STALL_TIMEOUT_MS = 60_000;

/** Events are numbered from 0, and go to the topics in turn. */
export class Producer {
  published = 0;
  /** The server has lost every event below this. */
  forgottenBelow = 0;
  readonly #server: PresetServer;
  readonly #topics: readonly string[];
  #work: Promise<void> = Promise.resolve();
  #loop: Promise<void> | undefined;
  #stopped = false;

  constructor(server: PresetServer, topics: readonly string[]) {
    this.#server = server;
    this.#topics = topics;
  }

  topicOf(n: number): string {
    return this.#topics[n % this.#topics.length] as string;
  }

  start(): void {
    this.#loop = this.#publishUntilStopped();
    // `stop` reports a failure.
    this.#loop.catch(() => {});
  }

  /** Resolves once this many more events are published. */
  more(count: number): Promise<void> {
    const wanted = this.published + count;
    return waitFor(() => this.published >= wanted, STALL_TIMEOUT_MS);
  }

  /** Restarts the server between two events, so that none is half published. */
  restartServerEmpty(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#server.restartEmpty();
      this.forgottenBelow = this.published;
    });
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#loop;
  }

  #inTurn(step: () => Promise<void>): Promise<void> {
    return (this.#work = this.#work.then(step));
  }

  async #publishUntilStopped(): Promise<void> {
    while (!this.#stopped) {
      await this.#inTurn(async () => {
        await this.#server.publish(this.topicOf(this.published), this.published);
        this.published++;
      });
      await sleep(INTERVAL_MS);
    }
  }
}
