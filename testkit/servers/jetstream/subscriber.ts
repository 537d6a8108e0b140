import type { Socket } from "node:net";
import type { WebSocket } from "ws";
import type { EventLog } from "./event-log.ts";
import { filterFromUpdate, matches, type StreamFilter } from "./filter.ts";
import type { JetstreamOptions } from "./options.ts";
import { errorFrame, eventFrame, type Wire } from "./wire.ts";
import { compress } from "./zstd.ts";

/** One attempt to subscribe, and what came of it. */
export interface StreamRequest {
  url: URL;
  wire: Wire;
  cursor: number | undefined;
  /** What its frames are compressed with. */
  dictionary?: Uint8Array;
  /** The bytes that have gone out on its connection. */
  bytes?(): number;
  /** `performance.now()` at arrival. */
  at: number;
  /** The error's name, if the upgrade was refused. */
  refused?: string;
  /** Events sent. */
  sent: number;
  /** Messages from the client. */
  received: string[];
}

export interface Plan {
  request: StreamRequest;
  filter: StreamFilter;
  /** Indexes to send first, in this order. */
  scripted: number[];
  /** The index from which the log is then followed. */
  position: number;
}

export const pack = ({ dictionary }: StreamRequest, frame: string): string | Buffer =>
  dictionary ? compress(frame, dictionary) : frame;

// Events examined per turn of the event loop, and so per write.
const BATCH = 256;

/** Feeds one socket from the log, no faster than the client reads. */
export class Subscriber {
  readonly #socket: WebSocket;
  readonly #tcp: Socket;
  readonly #log: EventLog;
  readonly #options: JetstreamOptions;
  readonly #plan: Plan;
  readonly #mute: boolean;
  #awaitingHello: boolean;
  #pumping = false;
  #writeTimer: NodeJS.Timeout | undefined;

  constructor(
    socket: WebSocket,
    tcp: Socket,
    log: EventLog,
    options: JetstreamOptions,
    plan: Plan,
  ) {
    this.#socket = socket;
    this.#tcp = tcp;
    this.#log = log;
    this.#options = options;
    this.#plan = plan;
    this.#mute = options.mute;
    const { wire, url } = plan.request;
    this.#awaitingHello = wire !== "v2" && url.searchParams.get("requireHello") === "true";

    socket.on("message", (data) => this.#receive(String(data)));
    socket.on("close", () => clearTimeout(this.#writeTimer));
    socket.once("close", log.watch(this.#wake));
    if (options.startDelayMs) {
      this.#pumping = true;
      setTimeout(this.#pump, options.startDelayMs).unref();
    }
    this.#wake();
  }

  /** Only v2 has error frames. The older wires just hang up. */
  fail(error: string, message: string): void {
    if (this.#plan.request.wire !== "v2") return this.#socket.terminate();
    this.#socket.send(pack(this.#plan.request, errorFrame(error, message)));
    this.#socket.close(error === "ConsumerTooSlow" ? 1008 : 1011);
  }

  #receive(text: string): void {
    const { request } = this.#plan;
    request.received.push(text);
    const filter = request.wire === "v2" ? "this stream takes no messages" : filterFromUpdate(text);
    if (typeof filter === "string") return this.#socket.close(1008, filter);
    this.#plan.filter = filter;
    this.#awaitingHello = false;
    this.#wake();
  }

  readonly #wake = (): void => {
    if (this.#pumping || this.#mute || this.#awaitingHello) return;
    this.#pumping = true;
    this.#pump();
  };

  readonly #pump = (): void => {
    clearTimeout(this.#writeTimer);
    if (this.#socket.readyState !== this.#socket.OPEN) return;
    if (!this.#hasMore) return void (this.#pumping = false);

    const plan = this.#plan;
    this.#tcp.cork();
    for (let count = 0; count < BATCH && this.#hasMore; count++) {
      this.#send(plan.scripted.shift() ?? plan.position++);
    }
    this.#tcp.uncork();

    // A write that completes at once drains within the tick, so yield or other sockets starve.
    const next = () => setImmediate(this.#pump);
    if (!this.#tcp.writableNeedDrain) return void next();
    this.#tcp.once("drain", next);
    const { writeTimeoutMs } = this.#options;
    if (writeTimeoutMs === undefined) return;
    this.#writeTimer = setTimeout(() => this.#socket.terminate(), writeTimeoutMs);
  };

  get #hasMore(): boolean {
    return (this.#plan.scripted[0] ?? this.#plan.position) < this.#log.length;
  }

  #send(index: number): void {
    const { filter, request } = this.#plan;
    const event = this.#log.at(index);
    if (!matches(filter, event)) return;
    const { firstSeq, clockOffsetUs } = this.#options;
    const frame = eventFrame(request.wire, event, firstSeq + index, event.time_us + clockOffsetUs);
    if (frame === undefined) return;
    const limit = filter.maxMessageSizeBytes;
    if (limit > 0 && Buffer.byteLength(frame) > limit) return;
    request.sent++;
    const packed = pack(request, frame);
    this.#socket.send(
      typeof packed === "string" ? packed : (this.#options.repack?.(packed, index) ?? packed),
    );
  }
}
