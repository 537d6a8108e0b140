import type { Core, Waiter } from "../core.ts";
import { type CoreError, fromCore, messageOf, RestitchError } from "../errors.ts";
import type { ConnectOptions, DialTarget, LogEntry } from "../types.ts";
import type { Calls } from "./calls.ts";
import { type CoreStatus, StatusValue } from "./status.ts";
import { nextTurn } from "./turn.ts";

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Consumer {
  ready(): void;
  /** The bytes are a view of wasm memory. The frames are those of its events that have no payload. */
  taken(forgets: boolean, batch: Uint8Array, frames: unknown[]): void;
  interrupt(): void;
}

/** A WebSocket or an event stream, which tells the core what happens until it is closed. */
export interface Connection {
  send?(text: string): void;
  ping?(): void;
  pauseReads(paused: boolean): void;
  close(): void;
}

export interface CoreTarget extends DialTarget {
  /** `Fields` in the core's `api/parsed.rs`. */
  fields?: { texts: string[]; numbers: string[] };
}

export type Dial = (
  core: Core,
  id: number,
  target: CoreTarget,
  isEventStream: boolean,
) => Connection;

/** What the core calls: `JsHost` in `src/host.rs`. It decides nothing. */
export class Host {
  /** Nothing once the client has closed. */
  core?: Core;
  readonly currentStatus = new StatusValue((thrown) => this.threw(thrown));
  readonly consumers = new Map<number, Consumer>();
  /** It may be wrapped until the first dial. */
  connect: Dial;
  readonly #sockets = new Map<number, Connection>();
  readonly #options: Pick<ConnectOptions, "onError" | "log">;

  readonly #calls: Calls;
  readonly #frames: unknown[] = [];
  #timer?: ReturnType<typeof setTimeout>;

  constructor(options: ConnectOptions, dial: Dial, calls: Calls) {
    this.#options = options;
    this.connect = dial;
    this.#calls = calls;
  }

  /** A socket that throws has failed. */
  #onSocket(id: number, act: (socket: Connection | undefined) => void): void {
    try {
      act(this.#sockets.get(id));
    } catch (thrown) {
      this.core?.closed(id, 1006, messageOf(thrown));
    }
  }

  dial(id: number, isEventStream: boolean, target: CoreTarget): void {
    this.#onSocket(id, () =>
      this.#sockets.set(id, this.connect(this.core!, id, target, isEventStream)),
    );
  }

  send(id: number, text: string): void {
    this.#onSocket(id, (socket) => socket?.send?.(text));
  }

  ping(id: number): void {
    this.#onSocket(id, (socket) => socket?.ping?.());
  }

  pauseReads(id: number, paused: boolean): void {
    this.#onSocket(id, (socket) => socket?.pauseReads(paused));
  }

  close(id: number): void {
    const socket = this.#sockets.get(id);
    this.#sockets.delete(id);
    socket?.close();
  }

  call(call: number, name: string, argument: unknown): void {
    this.#calls.start(this.core!, call, name, argument).catch((thrown) => this.threw(thrown));
  }

  stagePut(key: string, value: Uint8Array): void {
    // The bytes are a view of wasm memory.
    this.#calls.puts.push([key, value.slice()]);
  }

  stageDelete(key: string): void {
    this.#calls.deletes.push(key);
  }

  abort(call: number): void {
    this.#calls.abort(call);
  }

  wakeIn(delayMs?: number): void {
    clearTimeout(this.#timer);
    if (delayMs === undefined) return;
    // Node rounds a timer's start down, so it can fire up to 1 ms early and cost a second wake-up.
    const delay = delayMs > 0 ? Math.min(Math.ceil(delayMs) + 1, LONGEST_TIMER_MS) : 0;
    this.#timer = setTimeout(() => this.core?.timer(), delay);
  }

  defer(): void {
    nextTurn(() => this.core?.runChecks());
  }

  ready(sub: number): void {
    this.consumers.get(sub)?.ready();
  }

  stageFrame(frame: unknown): void {
    this.#frames.push(frame);
  }

  taken(sub: number, forgets: boolean, batch: Uint8Array): void {
    const frames = this.#frames.splice(0);
    this.consumers.get(sub)?.taken(forgets, batch, frames);
  }

  interrupt(sub: number): void {
    this.consumers.get(sub)?.interrupt();
  }

  status(status: CoreStatus): void {
    this.currentStatus.set(status);
  }

  answer(waiter: Waiter, succeeded: boolean, value: unknown): void {
    if (succeeded) waiter.resolve(value as never);
    else waiter.reject(fromCore(value as CoreError));
  }

  report(reported: CoreError): void {
    const error = fromCore(reported);
    if (this.#options.onError) return this.#options.onError(error);
    // One line, since a stack would show only restitch's own frames.
    const where = error.server ? ` (${error.server})` : "";
    console.error(`restitch: ${error.code}: ${error.message}${where}`);
  }

  log(entry: LogEntry): void {
    this.#options.log?.(entry.error ? { ...entry, error: fromCore(entry.error) } : entry);
  }

  threw(cause: unknown): void {
    this.tell(new RestitchError("host-failed", `a callback threw: ${messageOf(cause)}`, { cause }));
  }

  /** For an error that no caller waits for. */
  tell(error: RestitchError): void {
    try {
      if (this.#options.onError) return this.#options.onError(error);
    } catch {
      // There is no one else to tell.
    }
    console.error(error);
  }

  dispose(): void {
    clearTimeout(this.#timer);
    this.#calls.abortAll();
    this.core?.free();
    this.core = undefined;
    for (const consumer of this.consumers.values()) consumer.ready();
  }
}
