import { argumentsJson, explainDate } from "./arguments.ts";
import type { Core, CoreModule } from "./core.ts";
import { checkFunctions, fromThrown, invalid, RestitchError } from "./errors.ts";
import { type HandlerCalls, outsideHandlers } from "./handler-calls.ts";
import { Calls, type HostFunction } from "./host/calls.ts";
import { checkHasWebSocket } from "./host/create-socket.ts";
import { type Dial, Host } from "./host/host.ts";
import { watchDevice } from "./host/lifecycle.ts";
import { Socket } from "./host/socket.ts";
import type { Convert } from "./json.ts";
import { memoryStore } from "./store.ts";
import type { CloseOptions, ConnectOptions, CredentialsRequest, Stats } from "./types.ts";

export interface Setup {
  protocol: string;
  load(): Promise<CoreModule>;
  /** The protocol's own callbacks. */
  functions?: Record<string, HostFunction>;
  /** For a protocol that needs more than a plain WebSocket. */
  dial?: Dial;
  /** Applies to every value that the app passes. */
  convert?: Convert;
}

/** Runs `act` when the signal aborts, or at once if it has. Returns the way to stop listening. */
export function onAbort(signal: AbortSignal | undefined, act: () => void): () => void {
  if (signal?.aborted) act();
  else signal?.addEventListener("abort", act, { once: true });
  return () => signal?.removeEventListener("abort", act);
}

/** An options object with its `signal` taken out, since that stays on this side. */
export function splitSignal<T extends { signal?: AbortSignal }>(
  options: T | undefined,
): [AbortSignal | undefined, unknown] {
  if (typeof options !== "object" || !options || Array.isArray(options))
    return [undefined, options];
  const { signal, ...rest } = options;
  if (signal != null && !signal.addEventListener) throw invalid("signal", "must be an AbortSignal");
  return [signal ?? undefined, rest];
}

function checkHostOptions(options: ConnectOptions): void {
  const { store, credentials, WebSocket, transport, onError } = options;
  checkFunctions({ credentials, WebSocket, transport, onError });
  if (
    store != null &&
    [store.load, store.commit, store.lock].some((part) => typeof part !== "function")
  ) {
    throw invalid("store", "must have load, commit and lock; is an `await` missing?");
  }
  if (options.leaveOpen && !transport) throw invalid("leaveOpen", "needs a `transport`");
}

/** One client's line to its core. */
export class Channel {
  readonly host: Host;
  readonly module: CoreModule;
  /** Run as the client starts to close, while its subscriptions still exist. */
  readonly beforeClose = new Set<() => void>();
  /** The handlers that a close of the client waits for. */
  readonly handlers = new Set<HandlerCalls>();
  readonly #cleanups: (() => void)[] = [];
  readonly #convert?: Convert;
  #closed?: Promise<void>;
  #finalStats?: Stats;

  /** `options` has `true` in place of each of the protocol's own callbacks. */
  static async open(setup: Setup, options: ConnectOptions): Promise<Channel> {
    checkHostOptions(options);
    if (!setup.dial) checkHasWebSocket(options);
    const [signal] = splitSignal(options);
    const module = await setup.load();
    if (signal?.aborted) {
      throw new RestitchError("cancelled", "connect was aborted", { cause: signal.reason });
    }
    return new Channel(setup, module, options);
  }

  private constructor(setup: Setup, module: CoreModule, options: ConnectOptions) {
    const credentials = async (
      request: CredentialsRequest,
      signal: AbortSignal,
    ): Promise<string> => {
      const given = await options.credentials!({ ...request, signal });
      const isDated = given?.expiresAt instanceof Date;
      const plain = isDated ? { ...given, expiresAt: Number(given.expiresAt) } : given;
      return argumentsJson(plain, setup.convert);
    };
    const calls = new Calls(options.store ?? memoryStore(), { ...setup.functions, credentials });
    const dial = setup.dial ?? ((core, id, target) => new Socket(core, id, target, options));
    this.host = new Host(options, dial, calls);
    this.#convert = setup.convert;
    this.module = module;

    const hostOnly = { store: null, WebSocket: null, onError: null, signal: null };
    const declared = {
      ...options,
      ...hostOnly,
      credentials: !!options.credentials,
      transport: options.transport ? true : null,
      logErrors: options.onError ? null : true,
    };
    const json = argumentsJson(declared, setup.convert);
    const [seed] = crypto.getRandomValues(new BigUint64Array(1));
    try {
      this.host.core = new module.Core(setup.protocol, json, seed!, this.host);
    } catch (thrown) {
      throw explainDate(fromThrown(thrown), declared);
    }
    outsideHandlers(() => this.host.core!.timer());
    this.#cleanups.push(
      watchDevice((name) => this.host.core?.signal(name)),
      onAbort(options.signal, () => this.close().catch((error) => this.host.tell(error))),
    );
  }

  #send<T>(args: object, send: (core: Core, json: string) => T): T {
    const { core } = this.host;
    if (!core) throw new RestitchError("closed", "the client is closed");
    const json = argumentsJson(args, this.#convert);
    try {
      return outsideHandlers(() => send(core, json));
    } catch (thrown) {
      throw explainDate(fromThrown(thrown), args);
    }
  }

  /** A request that the core answers at once. */
  call<T = void>(name: string, args: object = {}): T {
    return this.#send(args, (core, json) => core.call(name, json) as T);
  }

  async request<T = void>(name: string, args: object = {}, signal?: AbortSignal): Promise<T> {
    if (signal?.aborted) {
      throw new RestitchError("cancelled", "the call was cancelled", { cause: signal.reason });
    }
    let stopListening: (() => void) | undefined;
    try {
      return await new Promise<T>((resolve, reject) => {
        const id = this.#send(args, (core, json) => core.request(name, json, { resolve, reject }));
        if (id === undefined) return;
        stopListening = onAbort(
          signal,
          () => this.host.core && this.call("cancel", { request: id }),
        );
      });
    } finally {
      stopListening?.();
    }
  }

  stats(): Stats {
    return this.#finalStats ?? this.call("stats");
  }

  async close(options?: CloseOptions): Promise<void> {
    if (!this.host.core) return this.#closed;
    for (const act of this.beforeClose) act();
    try {
      await (this.#closed = this.request("close", { options }));
    } finally {
      // Wrong options leave the client open.
      if (this.host.core && this.host.currentStatus.get().state === "closed") {
        this.#finalStats = this.stats();
        for (const cleanup of this.#cleanups) cleanup();
        this.host.dispose();
      }
    }
  }
}
