import type { Core } from "../core.ts";
import { messageOf } from "../errors.ts";
import type { Store, StoreRecord } from "../store.ts";

/** An app callback: the core's argument in, JSON text out. */
export type HostFunction = (argument: never, signal: AbortSignal) => Promise<string>;

/** Runs the core's calls to the store and the app, and drops answers that come too late. */
export class Calls {
  readonly #store: Store;
  readonly #functions: Record<string, HostFunction>;
  /** What ends each call: an abort, or for a held lock its release. */
  readonly #enders = new Map<number, () => void>();
  readonly #lockAttempts = new Map<string, Promise<void>>();
  readonly puts: StoreRecord[] = [];
  readonly deletes: string[] = [];

  constructor(store: Store, functions: Record<string, HostFunction>) {
    this.#store = store;
    this.#functions = functions;
  }

  async start(core: Core, call: number, name: string, argument: unknown): Promise<void> {
    const controller = new AbortController();
    const { signal } = controller;
    this.#enders.set(call, () => controller.abort());
    let text: string | undefined;
    try {
      if (name === "lock") {
        const lost = () => this.#enders.has(call) && core.nameLost(argument as string);
        await this.#lockInTurn(call, argument as string, signal, lost);
      } else if (name === "load") {
        const records = await this.#store.load(argument as string);
        if (!signal.aborted) for (const [key, value] of records) core.addRecord(key, value);
      } else if (name === "commit") {
        await this.#store.commit(this.puts.splice(0), this.deletes.splice(0));
      } else {
        text = await this.#functions[name]!(argument as never, signal);
      }
    } catch (error) {
      if (!this.#enders.delete(call)) return;
      const { code, status } = Object(error) as { code?: unknown; status?: unknown };
      const codeName = typeof code === "string" ? code : undefined;
      return core.reject(call, messageOf(error), codeName, Number(status) || undefined);
    }
    if (!this.#enders.has(call)) return;
    if (name !== "lock") this.#enders.delete(call);
    core.resolve(call, name, text);
  }

  /** An aborted attempt may still win the name, and must let go before the next one asks. */
  async #lockInTurn(
    call: number,
    name: string,
    signal: AbortSignal,
    lost: () => void,
  ): Promise<void> {
    const lock = async (): Promise<void> => {
      const release = await this.#store.lock(name, signal, lost);
      if (signal.aborted) release();
      else this.#enders.set(call, release);
    };
    const attempt = this.#lockAttempts.get(name)?.then(lock, lock) ?? lock();
    this.#lockAttempts.set(name, attempt);
    try {
      await attempt;
    } finally {
      if (this.#lockAttempts.get(name) === attempt) this.#lockAttempts.delete(name);
    }
  }

  abort(call: number): void {
    const end = this.#enders.get(call);
    this.#enders.delete(call);
    end?.();
  }

  abortAll(): void {
    for (const call of [...this.#enders.keys()]) this.abort(call);
  }
}
