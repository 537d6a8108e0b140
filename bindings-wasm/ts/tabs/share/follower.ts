// One of a member's subscriptions: it carries parcels from the hub to the core, and follows each new hub.

import type { Channel } from "../../channel.ts";
import type { RestitchError } from "../../errors.ts";
import type { SubscriptionStatus } from "../../types.ts";
import { Changes, first } from "../changes.ts";
import { Gone, type Link } from "../link.ts";
import type { Membership } from "./membership.ts";
import type { Change, Follow } from "./messages.ts";

export interface Args {
  sub?: number;
  options?: Record<string, unknown> | null;
}

interface Versioned {
  version: string;
  status: SubscriptionStatus;
}

/** The member's own core acts on these. */
const OWN_OPTIONS = { name: null, start: null, ack: null, journal: null };

export class Follower {
  readonly #channel: Channel;
  readonly #membership: Membership;
  readonly #id: number;
  readonly #sharesRequests: boolean;
  readonly #stop = new AbortController();
  readonly #statusChanges = new Changes();
  #filter: string;
  #options: Record<string, unknown>;
  #json = "";
  /** The hub that it follows. */
  #link?: Link;
  #statusAtHub?: SubscriptionStatus;
  #isRead = false;

  /** With `sharesRequests`, the protocol's own code puts equal subscriptions in one request. */
  constructor(
    channel: Channel,
    membership: Membership,
    id: number,
    args: Args,
    sharesRequests: boolean,
  ) {
    [this.#channel, this.#membership, this.#id, this.#sharesRequests] = [
      channel,
      membership,
      id,
      sharesRequests,
    ];
    [this.#filter, this.#options] = [
      channel.json({ ...args, options: undefined }),
      { ...args.options, ...OWN_OPTIONS },
    ];
    this.#writeJson();
    this.#run().catch((error: RestitchError) => {
      if (error.code !== "closed" && error.code !== "cancelled") channel.host.tell(error);
    });
  }

  #writeJson(): void {
    const options = Object.entries(this.#options).filter(([, value]) => value != null);
    const sorted = Object.fromEntries(options.sort(([a], [b]) => (a < b ? -1 : 1)));
    this.#json = `${this.#filter.slice(0, -1)},"options":${this.#channel.json(sorted)}}`;
  }

  get #group(): string {
    return this.#sharesRequests ? "" : this.#json;
  }

  async #run(): Promise<void> {
    const sub = this.#id;
    for (;;) {
      const position = await this.#channel.share<Uint8Array>("position", sub);
      const link = await this.#membership.reach(this.#stop.signal);
      try {
        this.#link = link;
        await link.ask("follow", {
          sub,
          json: this.#json,
          group: this.#group,
          position,
        } satisfies Follow);
        for (let parcel; (parcel = await link.ask<Uint8Array | undefined>("pull", sub));) {
          await this.#channel.share("deliver", sub, "", parcel);
        }
      } catch (error) {
        if (!(error instanceof Gone) && (error as RestitchError).code !== "closed") throw error;
      } finally {
        link.tell("leave", sub);
        this.#link = undefined;
        this.setStatusAtHub(undefined);
      }
    }
  }

  /** Call once the member's own core has accepted the change. */
  change(name: string, args: Args): void {
    const json = this.#channel.json({ ...args, sub: undefined });
    if (name === "setForeground")
      return this.#link?.tell("change", { sub: this.#id, name, json } satisfies Change);
    this.#filter = this.#channel.json({ ...args, sub: undefined, options: undefined });
    if (args.options?.relays) this.#options = { ...this.#options, relays: args.options.relays };
    const before = this.#json;
    this.#writeJson();
    if (this.#json !== before)
      this.#link?.tell("change", {
        sub: this.#id,
        name,
        json,
        group: this.#group,
      } satisfies Change);
  }

  noteConsumer(): void {
    this.#isRead = true;
    this.#statusChanges.notify();
  }

  setStatusAtHub(status: SubscriptionStatus | undefined): void {
    this.#statusAtHub = status;
    this.#statusChanges.notify();
  }

  /** The member's own core knows of its name and its end, and calls the rest paused, since it never dials. */
  status(own: Versioned): Versioned {
    const version = `${own.version} ${this.#statusChanges.version}`;
    if (own.status.phase !== "paused") return { version, status: own.status };
    const waiting = { phase: "connecting", waitingFor: "dial" } as const;
    const alone = {
      ...waiting,
      servers: own.status.servers.map(({ url }) => ({ url, ...waiting })),
    };
    const status = structuredClone(
      this.#statusAtHub ?? (this.#membership.isPaused ? own.status : alone),
    );
    for (const part of [status, ...status.servers]) {
      if (part.phase === "live" && !this.#isRead) Object.assign(part, { waitingFor: "consumer" });
    }
    return { version, status };
  }

  /** Resolves once its status may be another than that of this version. */
  async statusChange(
    after: string,
    signal: AbortSignal | undefined,
    own: (after: number, signal: AbortSignal) => Promise<unknown>,
  ): Promise<void> {
    const [ownVersion, version] = after.split(" ").map(Number);
    if (version !== this.#statusChanges.version) return;
    await first(signal, (signal) => [own(ownVersion!, signal), this.#statusChanges.next(signal)]);
  }

  stop(): void {
    this.#stop.abort();
    this.#link?.tell("leave", this.#id);
  }
}
