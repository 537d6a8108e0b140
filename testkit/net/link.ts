import { Socket } from "node:net";
import { CLOSE, FrameSplitter, TextAssembler, closeFrame } from "./frames.ts";
import {
  HeadReader,
  asksForUpgrade,
  grantsUpgrade,
  startsGet,
  withoutExtensions,
} from "./handshake.ts";
import { Lane } from "./lane.ts";

export type Direction = "toServer" | "toClient";

export interface LinkObserver {
  latencyMs(): number;
  upgraded(): void;
  forwarded(direction: Direction, bytes: number): void;
  /** `text` is absent for a binary message. Returning true makes this message the link's last. */
  message(direction: Direction, text: (() => string) | undefined): boolean;
  /** The last message has had time to reach the client. May be called more than once. */
  lastMessageSent(): void;
  closed(): void;
}

// A reset discards what the kernel has yet to send, so the last message gets a head start.
const LAST_MESSAGE_GRACE_MS = 20;
const CLOSE_REPLY_TIMEOUT_MS = 1000;

const reader = () => ({
  head: new HeadReader(),
  frames: new FrameSplitter(),
  texts: new TextAssembler(),
});

function reset(socket: Socket): void {
  // Node refuses to reset a socket that is connecting or has begun to shut down.
  if (!socket.pending && socket.writable) socket.resetAndDestroy();
}

/** One client connection and its connection to the server. */
export class Link {
  readonly #client: Socket;
  readonly #server = new Socket({ allowHalfOpen: true });
  readonly #observer: LinkObserver;
  readonly #lanes: Record<Direction, Lane>;
  readonly #readers = { toServer: reader(), toClient: reader() };
  #protocol: "http" | "upgrading" | "websocket" = "http";
  #state: "dialling" | "open" | "halted" | "closing" | "frozen" | "closed" = "dialling";
  #timer: NodeJS.Timeout | undefined;

  constructor(client: Socket, observer: LinkObserver) {
    this.#client = client;
    this.#observer = observer;
    this.#lanes = {
      toServer: new Lane(client, this.#server, observer.latencyMs),
      toClient: new Lane(this.#server, client, observer.latencyMs),
    };
    client.on("error", () => this.cut());
    client.on("end", () => this.#clientEnded());
    client.on("close", () => this.#clientClosed());
    this.#server.on("error", () => this.#serverGone(() => this.cut()));
    this.#server.on("end", () => this.#serverGone(() => client.end()));
  }

  /** Whether the client still holds its end, as it may on a frozen link. */
  get held(): boolean {
    return !this.#client.destroyed && !this.#client.readableEnded;
  }

  dial(port: number, delayMs: number): void {
    this.#timer = setTimeout(() => {
      this.#state = "open";
      this.#server.setNoDelay(true).connect(port, "127.0.0.1");
      this.#server.on("data", (chunk) => this.#fromServer(chunk));
      this.#client.on("data", (chunk) => this.#fromClient(chunk));
    }, delayMs);
  }

  cut(): void {
    if (this.#state === "frozen" || this.#state === "closed") return;
    reset(this.#client);
    reset(this.#server);
    this.destroy();
  }

  cutClientSide(): void {
    this.freeze();
    reset(this.#client);
  }

  freeze(): void {
    if (this.#state === "closed") return;
    this.#stop("frozen");
    this.#server.pause();
    // The client's bytes are read and dropped, or its giving up would go unnoticed.
    this.#client.resume();
  }

  /** Ends a WebSocket as a server would. A half-done upgrade is cut and plain HTTP goes on. */
  closeWith(code: number, reason: string): void {
    if (this.#state !== "open" || this.#protocol === "http") return;
    if (this.#protocol === "upgrading") return this.cut();
    this.#lanes.toClient.write(closeFrame(code, reason));
    this.#state = "closing";
    this.#lanes.toServer.stop();
    this.#server.destroy();
    this.#client.resume();
    this.#lanes.toClient.afterFlush(() => {
      if (this.#state !== "closing") return;
      this.#timer = setTimeout(() => this.#client.end(), CLOSE_REPLY_TIMEOUT_MS);
    });
  }

  destroy(): void {
    this.#stop("closed");
    this.#client.destroy();
    this.#server.destroy();
    this.#observer.closed();
  }

  #stop(state: "frozen" | "closed"): void {
    const wasHalted = this.#state === "halted";
    this.#state = state;
    clearTimeout(this.#timer);
    this.#lanes.toServer.stop();
    this.#lanes.toClient.stop();
    // Another fault got here first, and the flush that was awaited will never come.
    if (wasHalted) this.#observer.lastMessageSent();
  }

  #clientEnded(): void {
    if (this.#state === "open") this.#lanes.toServer.afterFlush(() => this.#server.end());
    else if (this.#state === "closing" || this.#state === "dialling") this.destroy();
  }

  #clientClosed(): void {
    if (this.#state === "open") this.#lanes.toServer.afterFlush(() => this.destroy());
    else if (this.#state === "closing" || this.#state === "dialling") this.destroy();
  }

  #serverGone(tellClient: () => void): void {
    if (this.#state === "open") this.#lanes.toClient.afterFlush(tellClient);
  }

  #fromClient(chunk: Buffer): void {
    const { head, frames } = this.#readers.toServer;
    if (this.#state === "closing") {
      if (frames.push(chunk).some((frame) => frame.opcode === CLOSE)) this.#client.end();
      return;
    }
    if (this.#state !== "open") return;
    if (this.#protocol === "websocket") return this.#forwardFrames("toServer", chunk);
    // Every GET is examined, since a kept-alive connection may be upgraded after other requests.
    if (!head.started && !startsGet(chunk)) return this.#forward("toServer", chunk);
    const request = head.push(chunk);
    if (!request) return;
    if (asksForUpgrade(request.head)) this.#protocol = "upgrading";
    this.#forward("toServer", Buffer.from(withoutExtensions(request.head), "latin1"));
    this.#forward("toServer", request.rest);
  }

  #fromServer(chunk: Buffer): void {
    if (this.#state !== "open") return;
    if (this.#protocol === "websocket") return this.#forwardFrames("toClient", chunk);
    if (this.#protocol === "http") return this.#forward("toClient", chunk);
    const response = this.#readers.toClient.head.push(chunk);
    if (!response) return;
    this.#protocol = grantsUpgrade(response.head) ? "websocket" : "http";
    this.#forward("toClient", Buffer.from(response.head, "latin1"));
    if (this.#protocol === "websocket") this.#observer.upgraded();
    this.#fromServer(response.rest);
  }

  #forwardFrames(direction: Direction, chunk: Buffer): void {
    const { frames, texts } = this.#readers[direction];
    const batch: Buffer[] = [];
    let last = false;
    for (const frame of frames.push(chunk)) {
      batch.push(frame.bytes);
      const text = texts.push(frame);
      last = frame.endsMessage && this.#observer.message(direction, text);
      if (last) break;
    }
    // A tap may have faulted the link in mid-batch.
    if (this.#state === "open") this.#forward(direction, Buffer.concat(batch));
    if (last) this.#halt();
  }

  #halt(): void {
    if (this.#state === "open") this.#state = "halted";
    const report = () => setTimeout(() => this.#observer.lastMessageSent(), LAST_MESSAGE_GRACE_MS);
    if (this.#state === "halted") this.#lanes.toClient.afterFlush(report);
    else report();
  }

  #forward(direction: Direction, bytes: Buffer): void {
    this.#observer.forwarded(direction, bytes.length);
    this.#lanes[direction].write(bytes);
  }
}
