// One protocol's server, proxy and ledger, and the faults that befall them.
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { FaultProxy } from "../net/fault-proxy.ts";
import { SOURCES, type Source } from "../scenarios/sources.ts";
import { signedEvents } from "../servers/nostr/events.ts";
import { ScriptedRelay } from "../servers/nostr/relay.ts";
import { Ledger } from "./ledger.ts";
import type { Command, Protocol } from "./messages.ts";

type Server = Pick<Source, "url" | "publish" | "restart" | "close">;

const RELAY_CAP = 500;

/** The scenarios' relay dates events by their number; a long run needs the clock. */
async function startRelay(): Promise<Server> {
  const relay = await ScriptedRelay.start({ cap: RELAY_CAP });
  return {
    url: relay.url,
    publish: (first, count) =>
      relay.publish(signedEvents(count, (at) => ({ content: String(first + at) }))),
    restart: () => relay.restart(),
    close: () => relay.close(),
  };
}

export class Stream {
  readonly ledger = new Ledger();
  readonly protocol: Protocol;
  readonly proxy: FaultProxy;
  faults = 0;

  readonly #server: Server;
  readonly #seed: string;
  #draws = 0;
  #cutIsPending = false;

  private constructor(protocol: Protocol, seed: string, server: Server, proxy: FaultProxy) {
    this.protocol = protocol;
    this.proxy = proxy;
    this.#server = server;
    this.#seed = `${seed} ${protocol}`;
  }

  static async start(protocol: Protocol, seed: string): Promise<Stream> {
    const server = await (protocol === "nostr" ? startRelay() : SOURCES[protocol](RELAY_CAP));
    return new Stream(protocol, seed, server, await FaultProxy.start(server.url));
  }

  publish(count: number): void {
    this.#server.publish(this.ledger.published, count);
    this.ledger.published += count;
  }

  /** The seed fixes the faults and their lengths, though not how they meet the traffic. */
  async injectFaults(
    until: number,
    longestRestMs: number,
    tell: (command: Command) => void,
  ): Promise<void> {
    const { proxy, protocol } = this;
    const faults = [
      () => proxy.cut(),
      () => proxy.freeze(),
      () => proxy.closeWith(this.#pick([1000, 1001, 1011, 1012])),
      () => this.#server.restart(),
      () => this.#refuseDials(),
      () => this.#swallowDials(),
      () => this.#cutInMidCatchUp(),
      () => (proxy.latencyMs = this.#pick([0, 0, 10, 50])),
      () => tell({ type: "stall", protocol, ms: this.#between(1000, 12_000) }),
      () => tell({ type: "reopen", protocol }),
    ];
    while (performance.now() < until) {
      await this.#pick(faults)();
      this.faults++;
      await sleep(this.#between(200, longestRestMs));
    }
  }

  async close(): Promise<void> {
    await this.proxy.close();
    await this.#server.close();
  }

  async #refuseDials(): Promise<void> {
    this.proxy.refuse();
    this.proxy.cut();
    await sleep(this.#between(200, 4000));
    this.proxy.refuse(false);
  }

  async #swallowDials(): Promise<void> {
    this.proxy.freeze({ newConnections: true });
    await sleep(this.#between(200, 5000));
    this.proxy.thaw();
  }

  async #cutInMidCatchUp(): Promise<void> {
    const messages = this.#between(1, 60);
    await this.#refuseDials();
    if (this.#cutIsPending) return;
    this.#cutIsPending = true;
    void this.proxy.cutAfter(messages).then(() => (this.#cutIsPending = false));
  }

  #between(low: number, high: number): number {
    const hash = createHash("sha256").update(`${this.#seed} ${this.#draws++}`).digest();
    return low + (hash.readUInt32BE() % (high - low + 1));
  }

  #pick<T>(choices: T[]): T {
    return choices[this.#between(0, choices.length - 1)] as T;
  }
}
