// One HTTP response, passed on to the core as bytes for as long as the core wants them.

import type { CustomCore } from "../core.ts";
import type { Connection } from "../host/host.ts";
import { NO_CLOSE_FRAME, reasonOf } from "../host/socket.ts";
import type { DialTarget } from "../types.ts";
import { type Fetcher, keepsDownloading } from "./fetcher.ts";

const WHOLE_BODY = 1000;
/** A chunk can be megabytes, and the core can pause only between two pieces. */
const PIECE_BYTES = 1 << 16;
/** How much may wait during a pause, where the runtime cannot stop the download. */
const BACKLOG_BYTES = 16 << 20;
/** Roughly what a piece costs beside its bytes. */
const PIECE_OVERHEAD = 256;

export class EventStream implements Connection {
  readonly #request = new AbortController();
  readonly #backlog: Uint8Array[] = [];
  readonly #sleepers: (() => void)[] = [];
  #backlogBytes = 0;
  #reader?: ReadableStreamDefaultReader<Uint8Array>;
  /** It reaches the core after the backlog. */
  #end?: [code: number, reason: string];
  #isPaused = false;
  #isClosed = false;

  constructor(core: CustomCore, id: number, target: DialTarget, fetcher: Fetcher) {
    fetcher
      .get(target, this.#request.signal)
      .then((response) => {
        this.#reader = response.body?.getReader();
        if (this.#isClosed) return;
        core.responded(id, response.status, [...response.headers].flat().join("\n"));
        return this.#download(keepsDownloading(response));
      })
      .then(
        () => this.#finish(WHOLE_BODY, ""),
        (error) => this.#finish(NO_CLOSE_FRAME, reasonOf(error)),
      );
    void this.#deliver(core, id);
  }

  /** With `readsAhead` it reads on during a pause, since only then can it count what piles up. */
  async #download(readsAhead: boolean): Promise<void> {
    while (this.#reader && !this.#isClosed) {
      if (!readsAhead && (this.#isPaused || this.#backlog.length > 0)) {
        await this.#nextChange();
        continue;
      }
      const { done, value } = await this.#reader.read();
      if (done) return;
      for (let at = 0; at < value.length; at += PIECE_BYTES) {
        this.#backlog.push(value.subarray(at, at + PIECE_BYTES));
        this.#backlogBytes += PIECE_OVERHEAD;
      }
      this.#backlogBytes += value.length;
      this.#changed();
      if (readsAhead && this.#isPaused && this.#backlogBytes > BACKLOG_BYTES) {
        throw new Error("the app is far behind, and this runtime's fetch cannot pause the server");
      }
    }
  }

  async #deliver(core: CustomCore, id: number): Promise<void> {
    while (!this.#isClosed) {
      const piece = this.#isPaused ? undefined : this.#backlog.shift();
      if (piece) {
        this.#backlogBytes -= piece.length + PIECE_OVERHEAD;
        core.binary(id, piece);
        this.#changed();
      } else if (this.#end && !this.#isPaused) {
        return core.closed(id, ...this.#end);
      } else {
        await this.#nextChange();
      }
    }
  }

  #nextChange(): Promise<void> {
    return new Promise((wake) => this.#sleepers.push(wake));
  }

  #changed(): void {
    for (const wake of this.#sleepers.splice(0)) wake();
  }

  #finish(code: number, reason: string): void {
    this.#end = [code, reason];
    this.#abort();
  }

  #abort(): void {
    this.#request.abort();
    // An app's own `fetch` may ignore the signal.
    this.#reader?.cancel().catch(() => {});
    this.#changed();
  }

  pauseReads(paused: boolean): void {
    this.#isPaused = paused;
    this.#changed();
  }

  close(): void {
    this.#isClosed = true;
    this.#abort();
  }
}
