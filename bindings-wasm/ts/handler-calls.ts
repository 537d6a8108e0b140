// Tells whether the code that is running belongs to a handler.

import { builtin } from "./host/runtime.ts";

/** One item's time in its handler, and in the `onError` that may follow. */
export interface HandlerCall {
  readonly owner: HandlerCalls;
  running: boolean;
}

interface Context {
  call: HandlerCall;
  /** The handler that started this one's `run`, and may be waiting for it. */
  outer?: Context;
}

interface ContextStorage {
  run<T>(context: Context | undefined, work: () => T): T;
  getStore(): Context | undefined;
}

/** For a runtime that cannot carry a context across an `await`. */
class SynchronousStorage implements ContextStorage {
  #context?: Context;

  run<T>(context: Context | undefined, work: () => T): T {
    const before = this.#context;
    this.#context = context;
    try {
      return work();
    } finally {
      this.#context = before;
    }
  }

  getStore(): Context | undefined {
    return this.#context;
  }
}

let storage: ContextStorage | undefined;
let lastMark = 0;

function newStorage(): ContextStorage {
  const hooks = builtin<{ AsyncLocalStorage?: new () => ContextStorage }>("async_hooks");
  return new (hooks?.AsyncLocalStorage ?? SynchronousStorage)();
}

/** The timers and sockets that a handler's request starts are the client's, not the handler's. */
export function outsideHandlers<T>(work: () => T): T {
  return storage?.getStore() ? storage.run(undefined, work) : work();
}

/** The running handlers of one `run`. */
export class HandlerCalls {
  readonly #storage = (storage ??= newStorage());
  readonly #mark = `restitchHandler${++lastMark}_`;
  #outer = this.#storage.getStore();
  #running = 0;

  /** Awaits under a name that an engine's async stack trace shows to whatever is awaited. */
  readonly wait = {
    async [this.#mark](result: unknown, done: (value: unknown) => void, failed: typeof done) {
      let value: unknown;
      try {
        value = await result;
      } catch (thrown) {
        return failed(thrown);
      }
      done(value);
    },
  }[this.#mark]!;

  #stillRunning(context: Context | undefined): Context | undefined {
    while (context && !context.call.running) context = context.outer;
    return context;
  }

  begin(): HandlerCall {
    this.#running++;
    return { owner: this, running: true };
  }

  within<T>(call: HandlerCall, work: () => T): T {
    // Or handlers that each start the next `run` would make a chain without end.
    this.#outer = this.#stillRunning(this.#outer);
    return this.#storage.run({ call, outer: this.#outer }, work);
  }

  end(call: HandlerCall): void {
    this.#running--;
    call.running = false;
  }

  get isBusy(): boolean {
    return this.#running > 0;
  }

  /** The running call that the current code descends from, which may or may not wait for it. */
  currentCall(): HandlerCall | undefined {
    let context = this.#stillRunning(this.#storage.getStore());
    while (context && context.call.owner !== this) context = this.#stillRunning(context.outer);
    return context?.call;
  }

  /** Whether a stack trace shows one of these handlers awaiting the code that took it. */
  isAwaiting(stack: string): boolean {
    return stack.includes(this.#mark);
  }
}
