import type { Channel } from "./channel.ts";
import { type CoreStatus, withErrors } from "./host/status.ts";
import type { Observable, SubscriptionStatus } from "./types.ts";

interface Versioned {
  version: unknown;
  status: CoreStatus;
}

/** One subscription's status. The core works it out only when it is asked for or listened to. */
export class SubscriptionStatusValue implements Observable<SubscriptionStatus> {
  readonly #channel: Channel;
  readonly #id: () => number;
  #known?: { id: number; version: unknown; status: SubscriptionStatus };
  #last?: SubscriptionStatus;

  /** A subscription gets a new id when it has to wait for its name again. */
  constructor(channel: Channel, id: () => number) {
    this.#channel = channel;
    this.#id = id;
  }

  /** The same object until there is a change, as React requires. */
  readonly get = (): SubscriptionStatus => {
    if (this.#last) return this.#last;
    const id = this.#id();
    const { version, status } = this.#channel.call<Versioned>("status", { sub: id });
    if (this.#known?.id !== id || this.#known.version !== version) {
      this.#known = { id, version, status: withErrors(status) };
    }
    return this.#known.status;
  };

  readonly subscribe = (listener: (status: SubscriptionStatus) => void): (() => void) => {
    let told = this.get();
    listener(told);
    const stop = new AbortController();
    const follow = async (): Promise<void> => {
      while (!stop.signal.aborted && told !== this.#last) {
        if (this.get() === told) {
          const args = { sub: this.#id(), after: this.#known!.version };
          // It fails only once this has stopped or the subscription has gone.
          await this.#channel.request("status", args, stop.signal).catch(() => {});
          continue;
        }
        try {
          listener((told = this.get()));
        } catch (thrown) {
          this.#channel.host.threw(thrown);
        }
      }
    };
    follow().catch((error) => this.#channel.host.tell(error));
    return () => stop.abort();
  };

  /** Call as a close begins, since the core will forget it. A failure stays to be seen. Returns the undo. */
  end(): () => void {
    const [before, status] = [this.#last, this.get()];
    const closed = { phase: "closed", waitingFor: undefined } as const;
    const servers = status.servers.map((server) => ({ ...server, ...closed }));
    this.#last ??= status.phase === "failed" ? status : { ...status, ...closed, servers };
    return () => void (this.#last = before);
  }
}
