import { type Channel, splitSignal } from "./channel.ts";
import { invalid } from "./errors.ts";
import { unlessOwnHandler } from "./own-handler.ts";
import type { CloseOptions, DeviceSignal, Observable, Stats, Status } from "./types.ts";

const SIGNALS: DeviceSignal[] = ["offline", "online", "foreground", "background"];

/** @internal */
export function checkIsObject(options: unknown): void {
  if (typeof options !== "object" || !options) throw invalid("options", "must be an object");
}

/** What every protocol's client can do. */
export class Client {
  /** @internal */
  protected readonly channel: Channel;
  /** @internal */
  readonly protocol: string;
  readonly status: Observable<Status>;

  /** @internal */
  constructor(channel: Channel) {
    this.channel = channel;
    this.protocol = channel.protocol;
    this.status = channel.status;
  }

  /** @internal A request whose options may hold a `signal`. */
  protected async request<T>(
    name: string,
    args: object,
    options?: { signal?: AbortSignal },
  ): Promise<T> {
    const [signal, rest] = splitSignal(options);
    return this.channel.request(name, { ...args, options: rest }, signal);
  }

  /** Resolves once a server is connected, and rejects if every one has failed for good. */
  connected(options?: { signal?: AbortSignal }): Promise<void> {
    return this.request("connected", {}, options);
  }

  stats(): Stats {
    return this.channel.stats();
  }

  /** Disconnects and commits. Subscriptions stay. */
  pause(): Promise<void> {
    return this.channel.request("pause");
  }

  /** Dials at once, also after a failure. */
  resume(): void {
    this.channel.call("resume");
  }

  /** Deletes what is stored under a subscription's name. */
  forget(name: string): Promise<void> {
    return this.channel.request("forget", { name });
  }

  /** Tells of a change in the device. In a page the client watches for these itself. */
  signal(signal: DeviceSignal): void {
    if (!SIGNALS.includes(signal)) throw invalid("signal", `must be one of ${SIGNALS.join(", ")}`);
    this.channel.line.signal(signal);
  }

  /**
   * Stops intake, waits for running handlers and commits. Awaited by one of those handlers, it resolves at
   * once, and the close ends after the handler has returned.
   */
  close(options?: CloseOptions): Promise<void> {
    const { handlers, host } = this.channel;
    const closing = this.channel.close(options);
    return unlessOwnHandler(handlers, closing, () => {
      closing.catch((error) => host.tell(error));
    });
  }
}
