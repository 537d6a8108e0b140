import { cancelled } from "../errors.ts";

/** Wakes those who wait for something to change. */
export class Changes {
  readonly #waiting = new Set<() => void>();
  version = 0;

  notify(): void {
    this.version++;
    for (const wake of [...this.#waiting]) wake();
  }

  next(signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal?.removeEventListener("abort", wake);
        if (signal?.aborted) reject(cancelled(signal));
        else resolve();
      };
      if (signal?.aborted) return wake();
      this.#waiting.add(wake);
      signal?.addEventListener("abort", wake);
    });
  }
}

/** The first to settle. The signal that they are given then ends the others. */
export async function first<T>(
  signal: AbortSignal | undefined,
  waits: (signal: AbortSignal) => Promise<T>[],
): Promise<T> {
  const over = new AbortController();
  try {
    return await Promise.race(waits(signal ? AbortSignal.any([signal, over.signal]) : over.signal));
  } finally {
    over.abort();
  }
}

/** Never settles if the signal aborts first. */
export function delay(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    signal?.addEventListener("abort", () => clearTimeout(timer), { once: true });
  });
}
