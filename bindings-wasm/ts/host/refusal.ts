const LONGEST_BODY = 1000;

/** The HTTP response that a server sent in place of an upgrade. */
export class Refusal {
  readonly status: number;
  /** Names and values on alternate lines, as the core takes them. */
  readonly headerLines: string;
  readonly #decoder = new TextDecoder();
  #body = "";

  /** `rawHeaders` has names and values in turn, as text or as Node's buffers. */
  constructor(status: number, rawHeaders: readonly unknown[]) {
    this.status = status;
    this.headerLines = rawHeaders
      .map((part, at) => (at % 2 ? String(part) : String(part).toLowerCase()).replace(/\n/g, " "))
      .join("\n");
  }

  /** Only its start is kept. */
  get body(): string {
    return this.#body;
  }

  get isFull(): boolean {
    return this.#body.length >= LONGEST_BODY;
  }

  add(chunk: Uint8Array): void {
    if (this.isFull) return;
    this.#body = (this.#body + this.#decoder.decode(chunk, { stream: true })).slice(
      0,
      LONGEST_BODY,
    );
  }
}
