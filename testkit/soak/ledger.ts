/** One stream's account: events are numbered from 0 as they are published. */
export class Ledger {
  published = 0;
  flaggedRepeats = 0;
  /** What must not happen, as it happened. */
  readonly violations: string[] = [];
  readonly #seen = new Set<number>();
  /** Seen by a handler that was cancelled, so they must come again. */
  readonly #owed = new Set<number>();

  get missing(): number {
    return this.published - this.#seen.size + this.#owed.size;
  }

  event(index: number, redelivered: boolean): void {
    this.#owed.delete(index);
    if (!(index >= 0 && index < this.published)) this.violations.push(`unknown event ${index}`);
    else if (!this.#seen.has(index)) this.#seen.add(index);
    else if (redelivered) this.flaggedRepeats++;
    else this.violations.push(`unflagged repeat of event ${index}`);
  }

  cancelled(index: number): void {
    this.#owed.add(index);
  }

  /** The servers keep everything, so no gap is justified. */
  gap(text: string): void {
    this.violations.push(`gap: ${text}`);
  }

  /** Once the stream has had time to drain, what is missing is lost. */
  close(): void {
    if (this.missing === 0) return;
    let first = 0;
    while (this.#seen.has(first) && !this.#owed.has(first)) first++;
    this.violations.push(`${this.missing} lost, the first being event ${first}`);
  }
}
