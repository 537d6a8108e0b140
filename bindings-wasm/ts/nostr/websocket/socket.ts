// The WebSocket interface, over a peer in the same program.

/** The peer's way to the socket's owner. */
export interface Line {
  say(text: string): void;
  hangUp(): void;
}

export interface Peer {
  receive(text: string): void;
  close(): void;
}

type Handler = ((event: Event) => unknown) | null;

const [CONNECTING, OPEN, CLOSING, CLOSED] = [0, 1, 2, 3];
const STATES = { CONNECTING, OPEN, CLOSING, CLOSED };

export class LocalSocket extends EventTarget {
  static readonly CONNECTING = CONNECTING;
  static readonly OPEN = OPEN;
  static readonly CLOSING = CLOSING;
  static readonly CLOSED = CLOSED;

  readonly url: string;
  readonly protocol = "";
  readonly extensions = "";
  readonly bufferedAmount = 0;
  binaryType = "blob";
  readyState = CONNECTING;
  onopen: Handler = null;
  onmessage: Handler = null;
  onerror: Handler = null;
  onclose: Handler = null;
  #peer?: Peer;

  constructor(url: string, connect: (line: Line) => Peer) {
    super();
    this.url = url;
    Object.assign(this, STATES);
    for (const type of ["open", "message", "close"] as const) {
      this.addEventListener(type, (event) => this[`on${type}`]?.(event));
    }
    setTimeout(() => {
      if (this.readyState !== CONNECTING) return;
      this.readyState = OPEN;
      const hangUp = () => this.close(1001, "the restitch client has closed");
      this.#peer = connect({ say: (data) => this.#deliver(data), hangUp });
      if (this.readyState === OPEN) this.#emit("open");
    });
  }

  #emit(type: string, details?: object): void {
    this.dispatchEvent(Object.assign(new Event(type), details));
  }

  #deliver(data: string): void {
    if (this.readyState === OPEN) this.#emit("message", { data });
  }

  send(data: unknown): void {
    if (this.readyState === CONNECTING)
      throw new DOMException("the socket is not open yet", "InvalidStateError");
    const peer = this.#peer;
    // A library does not expect an answer before its `send` has returned.
    if (peer) queueMicrotask(() => peer.receive(String(data)));
  }

  close(code = 1000, reason = ""): void {
    if (this.readyState >= CLOSING) return;
    this.readyState = CLOSING;
    setTimeout(() => {
      this.#peer?.close();
      [this.#peer, this.readyState] = [undefined, CLOSED];
      this.#emit("close", { code, reason, wasClean: true });
    });
  }
}
