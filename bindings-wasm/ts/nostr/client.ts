import type { Channel } from "../channel.ts";
import { Client } from "../client.ts";
import { BatchEvent } from "../items.ts";
import { Outbox } from "../outbox.ts";
import { Stream, Subscription } from "../subscription.ts";
import type { ResultItem, SubscribeOptions } from "../types.ts";
import { checkSigner, type SignerSlot } from "./signer.ts";
import { normalizeWith } from "./url.ts";
import type {
  CountOptions,
  CountResult,
  EventTemplate,
  Filters,
  NostrEvent,
  NostrItem,
  NostrSubscribeOptions,
  PublishOptions,
  PublishResult,
  QueryOptions,
  QueryResult,
  Signer,
  UpdateOptions,
  WaitingEvent,
} from "./types.ts";

class RelayEvent extends BatchEvent {
  get relay(): string {
    return this.server;
  }
}

export class NostrSubscription extends Subscription<NostrItem, Filters> {
  /** Changes what is matched, and perhaps where. It keeps the cursors and dedupe. */
  override update(filters: Filters, options?: UpdateOptions): void {
    this.change("reroute", filters, options);
  }

  /** Repairs this subscription before the others. */
  setForeground(foreground: boolean = true): void {
    this.channel.call("setForeground", { sub: this.id, foreground });
  }
}

export class NostrClient extends Client {
  readonly outbox: Outbox<WaitingEvent, PublishResult>;
  readonly #signer: SignerSlot;

  /** @internal */
  constructor(channel: Channel, signer: SignerSlot) {
    super(channel);
    this.outbox = new Outbox(channel);
    this.#signer = signer;
  }

  subscribe(filters: Filters, options?: NostrSubscribeOptions): NostrSubscription {
    return new NostrSubscription(this.channel, RelayEvent, "filters", filters, options);
  }

  /** Reads one page of stored events from every relay. */
  query(filters: Filters, options?: QueryOptions): Promise<QueryResult> {
    return this.request("query", { filters: filters ?? null }, options);
  }

  /** Asks each relay how many events match, by NIP-45. */
  count(filters: Filters, options?: CountOptions): Promise<CountResult> {
    return this.request("count", { filters: filters ?? null }, options);
  }

  /** Sends an event, signing it first if it has no `sig`. */
  publish(
    event: NostrEvent | (Partial<EventTemplate> & { kind: number }),
    options?: PublishOptions,
  ): Promise<PublishResult> {
    return this.request("publish", { event }, options);
  }

  /** The results of publishes that no caller was waiting for: queued, cancelled or cut by a crash. */
  results(options?: Pick<SubscribeOptions, "ack" | "signal">): Stream<ResultItem<PublishResult>> {
    return Stream.results(this.channel, options);
  }

  /** Replaces the signer, as at a login, or removes it. */
  setSigner(signer: Signer | undefined): void {
    const before = this.#signer.current;
    // The core may ask for a signature before it answers.
    this.#signer.current = checkSigner(signer);
    try {
      this.channel.call("setSigner", { signer: !!(this.#signer.current ?? this.#signer.standIn) });
    } catch (error) {
      this.#signer.current = before;
      throw error;
    }
  }

  /** @internal Returns the signer that answers while the app has none, which `make` gives the first time. */
  standIn<S extends Signer>(make: () => S): S {
    if (!this.#signer.standIn) {
      this.#signer.standIn = make();
      if (!this.#signer.current) this.setSigner(undefined);
    }
    return this.#signer.standIn as S;
  }

  /** A relay's URL as statuses, items and results spell it. It throws for text that is no relay's URL. */
  normalizeUrl(url: string | URL): string {
    return normalizeWith(this.channel.module, url);
  }

  addRelay(url: string | URL): void {
    this.channel.call("addRelay", { url });
  }

  removeRelay(url: string | URL): void {
    this.channel.call("removeRelay", { url });
  }
}
