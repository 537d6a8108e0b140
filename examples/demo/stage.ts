// A real relay, and two subscribers that each reach it through a fault proxy.

import { connect, type NostrClient, type NostrEvent } from "restitch/nostr";
import { FaultProxy } from "../../testkit/net/fault-proxy.ts";
import { waitFor } from "../../testkit/net/wait-for.ts";
import type { RealRelay } from "../../testkit/servers/real/real-relay.ts";
import { plainSocket } from "../shared/plain-socket.ts";
import { PROBE_MS, RETRY_MS, type Subscriber } from "../shared/subscriber.ts";
import { type Score, score } from "./score.ts";

const NOTES = { kinds: [1] };
const PATIENCE_MS = 30_000;

export class Stage {
  readonly #relay: RealRelay;
  readonly #links: FaultProxy[];
  readonly #client: NostrClient;
  readonly #plain: Subscriber;
  readonly #reading: Promise<void>;
  readonly #published: string[] = [];
  readonly #delivered = { restitch: [] as string[], plain: [] as string[] };
  readonly #began = performance.now();

  private constructor(relay: RealRelay, links: [FaultProxy, FaultProxy], client: NostrClient) {
    this.#relay = relay;
    this.#links = links;
    this.#client = client;
    this.#plain = plainSocket(links[1].url, NOTES, async ({ id }) => {
      this.#delivered.plain.push(id);
    });
    this.#reading = this.#read();
    this.#narrateStatus();
  }

  static async start(relay: RealRelay): Promise<Stage> {
    const links = await Promise.all([FaultProxy.start(relay.url), FaultProxy.start(relay.url)]);
    const client = await connect({
      relays: [links[0].url],
      retry: { initialDelayMs: RETRY_MS, maxDelayMs: RETRY_MS, restartSpreadMs: RETRY_MS },
      watchdog: { probeAfterMs: PROBE_MS, probeTimeoutMs: PROBE_MS },
    });
    return new Stage(relay, links, client);
  }

  /** This loop is all that an app writes. */
  async #read(): Promise<void> {
    for await (const item of this.#client.subscribe(NOTES)) {
      if (item.type === "event") this.#delivered.restitch.push(item.id);
      if (item.type === "gap") this.say("restitch", `gap ${item.from}-${item.to}: ${item.reason}`);
      if (item.type === "caughtUp") this.say("restitch", "caught up");
    }
  }

  #narrateStatus(): void {
    let wasConnected = false;
    this.#client.status.subscribe(({ state, lastError }) => {
      if (wasConnected === (state === "connected") || state === "closed") return;
      wasConnected = !wasConnected;
      this.say("restitch", wasConnected ? state : `${state}: ${lastError?.message}`);
    });
  }

  say(who: string, what: string): void {
    const seconds = ((performance.now() - this.#began) / 1000).toFixed(1);
    console.log(`${seconds.padStart(6)} s  ${who.padEnd(10)}${what}`);
  }

  /** Does the same to both subscribers' links. */
  links(fault: (link: FaultProxy) => unknown): void {
    this.#links.forEach(fault);
  }

  async publish(events: NostrEvent[], note = ""): Promise<void> {
    await this.#relay.publish(events);
    this.#published.push(...events.map(({ id }) => id));
    this.say("relay", `stored ${events.length} events${note}`);
  }

  get scores(): { restitch: Score; "plain socket": Score } {
    return {
      restitch: score(this.#published, this.#delivered.restitch),
      "plain socket": score(this.#published, this.#delivered.plain),
    };
  }

  /** Lets both subscribers finish. A timeout is left to show in the score. */
  async settle(): Promise<void> {
    const { restitch, plain } = this.#delivered;
    const newest = this.#published.at(-1);
    const restitchIsDone = () =>
      restitch.length >= this.#published.length && this.#client.status.get().catchUp.behind === 0;
    const plainIsDone = () => this.#plain.phase() === "live" && (!newest || plain.includes(newest));
    await waitFor(() => restitchIsDone() && plainIsDone(), PATIENCE_MS).catch(() =>
      this.say("demo", "gave up waiting"),
    );
  }

  async close(): Promise<void> {
    this.#plain.close();
    await this.#client.close();
    await this.#reading;
    await Promise.all(this.#links.map((link) => link.close()));
  }
}
