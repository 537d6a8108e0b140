import { createServer, type Socket } from "node:net";
import { Link, type Direction } from "./link.ts";
import { listen } from "./listen.ts";

export type { Direction };

interface Countdown {
  left: number;
  counts: ((text: string) => boolean) | undefined;
  fire: () => void;
}

const zeroCounters = () => ({
  /** Every TCP connection that arrived, refused ones included. */
  connections: 0,
  refused: 0,
  /** Connections that became WebSockets. */
  upgrades: 0,
  toServer: { bytes: 0, messages: 0 },
  toClient: { bytes: 0, messages: 0 },
});

/** A TCP proxy between two loopback ports that breaks WebSockets on request. */
export class FaultProxy {
  /** Added in each direction. */
  latencyMs = 0;
  /** How long each new connection waits before it reaches the server. */
  connectDelayMs = 0;
  /** Sees each text message that is passed on. */
  tap: ((text: string, direction: Direction) => void) | undefined;
  counters = zeroCounters();
  /** `performance.now()` at each connection's arrival. */
  dialTimes: number[] = [];

  readonly #listener = createServer({ allowHalfOpen: true, noDelay: true }, (client) =>
    this.#accept(client),
  );
  readonly #links = new Set<Link>();
  readonly #target: URL;
  #port = 0;
  #refusing = false;
  #freezingNew = false;
  #countdown: Countdown | undefined;

  private constructor(target: string) {
    this.#target = loopbackUrl(target);
  }

  static async start(target: string): Promise<FaultProxy> {
    const proxy = new FaultProxy(target);
    proxy.#port = await listen(proxy.#listener);
    return proxy;
  }

  /** The target's URL with the proxy's port. */
  get url(): string {
    const { pathname, search } = this.#target;
    return `ws://127.0.0.1:${this.#port}${pathname === "/" ? "" : pathname}${search}`;
  }

  /** The target's scheme with the proxy's port, and no path. */
  get origin(): string {
    return `${this.#target.protocol}//127.0.0.1:${this.#port}`;
  }

  get httpUrl(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  /** Connections that the client has not let go of, frozen ones included. */
  get openConnections(): number {
    return [...this.#links].filter((link) => link.held).length;
  }

  /** Resets every connection, except frozen ones. */
  cut(): void {
    for (const link of this.#links) link.cut();
  }

  /** Resets every connection towards its client, and leaves the server's end half-open. */
  cutClientSide(): void {
    for (const link of this.#links) link.cutClientSide();
  }

  /** Makes every connection half-open for good: nothing passes, and neither end sees a close. */
  freeze({ newConnections = false } = {}): void {
    this.#freezingNew ||= newConnections;
    for (const link of this.#links) link.freeze();
  }

  /** Lets new connections through again. Frozen ones stay frozen. */
  thaw(): void {
    this.#freezingNew = false;
  }

  /** Resets new connections on arrival. The port stays bound, so that dials can be counted. */
  refuse(on = true): void {
    this.#refusing = on;
  }

  /** Sends each WebSocket client a close frame, between two of the server's frames. */
  closeWith(code: number, reason = ""): void {
    for (const link of this.#links) link.closeWith(code, reason);
  }

  /** Cuts after `messages` more have gone to clients, counting only texts that `counts` accepts. */
  cutAfter(messages: number, counts?: (text: string) => boolean): Promise<void> {
    return this.#after(messages, counts, () => this.cut());
  }

  /** Like `cutAfter`, but freezes. */
  freezeAfter(messages: number, counts?: (text: string) => boolean): Promise<void> {
    return this.#after(messages, counts, () => this.freeze());
  }

  resetCounters(): void {
    this.counters = zeroCounters();
    this.dialTimes = [];
  }

  async close(): Promise<void> {
    for (const link of this.#links) link.destroy();
    await new Promise((resolve) => this.#listener.close(resolve));
  }

  #after(left: number, counts: Countdown["counts"], fault: () => void): Promise<void> {
    if (left < 1) throw new RangeError("Count at least one message, or apply the fault directly.");
    if (this.#countdown) throw new Error("Another fault is still waiting for its message.");
    return new Promise((resolve) => {
      const fire = () => {
        fault();
        resolve();
      };
      this.#countdown = { left, counts, fire };
    });
  }

  /** Returns the waiting fault if this message is the one it waited for. */
  #countDown(text: (() => string) | undefined): (() => void) | undefined {
    const countdown = this.#countdown;
    if (!countdown || (countdown.counts && !(text && countdown.counts(text())))) return undefined;
    if (--countdown.left > 0) return undefined;
    this.#countdown = undefined;
    return countdown.fire;
  }

  #accept(client: Socket): void {
    this.counters.connections++;
    this.dialTimes.push(performance.now());
    let fault: (() => void) | undefined;
    const link: Link = new Link(client, {
      latencyMs: () => this.latencyMs,
      upgraded: () => this.counters.upgrades++,
      forwarded: (direction, bytes) => (this.counters[direction].bytes += bytes),
      message: (direction, text) => {
        this.counters[direction].messages++;
        if (text) this.tap?.(text(), direction);
        if (direction === "toClient") fault = this.#countDown(text);
        return fault !== undefined;
      },
      lastMessageSent: () => {
        const due = fault;
        fault = undefined;
        due?.();
      },
      closed: () => this.#links.delete(link),
    });
    this.#links.add(link);

    if (this.#refusing) {
      this.counters.refused++;
      link.cut();
    } else if (this.#freezingNew) link.freeze();
    else link.dial(Number(this.#target.port), this.connectDelayMs);
  }
}

function loopbackUrl(target: string): URL {
  const url = new URL(target);
  if (url.hostname !== "127.0.0.1" || url.port === "") {
    throw new Error(`The fault proxy only reaches a port on 127.0.0.1, not ${target}.`);
  }
  return url;
}
