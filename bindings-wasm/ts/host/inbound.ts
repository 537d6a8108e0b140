// Turns what a socket's `message` events carry into text or bytes, in the order in which it came.

export type Message = string | Uint8Array;

/** Not by class, since a test runner's or a frame's buffers are of another one. */
export function asBytes(data: unknown): Uint8Array | undefined {
  if (ArrayBuffer.isView(data))
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  const isBuffer = Object.prototype.toString.call(data) === "[object ArrayBuffer]";
  return isBuffer ? new Uint8Array(data as ArrayBuffer) : undefined;
}

/** A Blob, or the list of fragments that `ws` can be told to give. */
async function readLater(data: unknown): Promise<Message> {
  const blob = (Array.isArray(data) ? new Blob(data) : data) as Partial<Blob> | undefined;
  if (!blob?.arrayBuffer)
    throw new Error("the socket gave a message that is neither text nor bytes");
  return new Uint8Array(await blob.arrayBuffer());
}

export class Inbound {
  readonly #receive: (message: Message) => void;
  readonly #fail: (error: unknown) => void;
  /** The end of the line, while anything waits for a Blob to be read. */
  #last?: Promise<void>;
  #isStopped = false;

  constructor(receive: (message: Message) => void, fail: (error: unknown) => void) {
    this.#receive = receive;
    this.#fail = fail;
  }

  add(data: unknown): void {
    const message = typeof data === "string" ? data : asBytes(data);
    if (message !== undefined && !this.#last) return this.#receive(message);
    this.#enqueue(async () => {
      const read = message ?? (await readLater(data));
      if (!this.#isStopped) this.#receive(read);
    });
  }

  afterMessages(act: () => void): void {
    if (this.#last) this.#enqueue(act);
    else act();
  }

  #enqueue(act: () => unknown): void {
    const last = (this.#last = (async (before) => {
      await before;
      try {
        if (!this.#isStopped) await act();
      } catch (error) {
        if (!this.#isStopped) this.#fail(error);
      }
    })(this.#last));
    void last.then(() => this.#last === last && (this.#last = undefined));
  }

  stop(): void {
    this.#isStopped = true;
  }
}
