import { argumentsJson, explainDate } from "./arguments.ts";
import type { Core, CoreModule, ShareStep } from "./core.ts";
import { cancelled, checkFunctions, fromThrown, invalid, RestitchError } from "./errors.ts";
import { type HandlerCalls, outsideHandlers } from "./handler-calls.ts";
import { Calls, type HostFunction } from "./host/calls.ts";
import { checkHasWebSocket } from "./host/create-socket.ts";
import { type Dial, Host } from "./host/host.ts";
import { watchDevice } from "./host/lifecycle.ts";
import { Socket } from "./host/socket.ts";
import type { Convert } from "./json.ts";
import { SITE, type SiteConnect } from "./site.ts";
import { memoryStore } from "./store.ts";
import type {
  CloseOptions,
  ConnectOptions,
  CredentialsRequest,
  DeviceSignal,
  Observable,
  Stats,
  Status,
} from "./types.ts";

export interface Setup {
  protocol: string;
  load(): Promise<CoreModule>;
  /** The protocol's own callbacks. */
  functions?: Record<string, HostFunction>;
  /** For a protocol that needs more than a plain WebSocket. */
  dial?: Dial;
  /** Applies to every value that the app passes. */
  convert?: Convert;
  /** The options as the app gave them. */
  given: object;
  /** Names the user as whom the protocol logs in, or gives an empty text if there is none. */
  identify?(): Promise<string>;
}

/** The way to a core. Arguments that are text are JSON already. */
export interface Line {
  call(name: string, args: object | string): unknown;
  request(name: string, args: object | string, signal?: AbortSignal): Promise<unknown>;
  signal(name: DeviceSignal): void;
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
  const { store, credentials, WebSocket, transport, onError, log, tabs, user } = options;
  checkFunctions({ credentials, WebSocket, transport, onError, log });
  if (
    store != null &&
    [store.load, store.commit, store.lock].some((part) => typeof part !== "function")
  ) {
    throw invalid("store", "must have load, commit and lock; is an `await` missing?");
  }
  if (options.leaveOpen && !transport) throw invalid("leaveOpen", "needs a `transport`");
  if (tabs != null && tabs !== "share") throw invalid("tabs", 'must be "share"');
  if (tabs && !(store && SITE in store))
    throw invalid("tabs", "needs a store from indexedDbStore()");
  if (user != null && typeof user !== "string") throw invalid("user", "must be a string");
}

/** One client's line to its core. */
export class Channel {
  readonly host: Host;
  readonly module: CoreModule;
  readonly protocol: string;
  /** Run as the client starts to close, while its subscriptions still exist. */
  readonly beforeClose = new Set<() => void>();
  /** The handlers that a close of the client waits for. */
  readonly handlers = new Set<HandlerCalls>();
  /** The app's callbacks, by the core's names for them. */
  readonly functions: Record<string, HostFunction>;
  /** A site's tabs put their own line in front of the core's, and may show another status. */
  line: Line = {
    call: (name, args) => this.#send(args, (core, json) => core.call(name, json)),
    request: (name, args, signal) => this.#request(name, args, signal),
    signal: (name) => this.host.core?.signal(name),
  };
  status: Observable<Status>;
  /** Gives a promise while another tab may have taken a name unnoticed. No item is handed out until then. */
  confirmNames?: () => Promise<void> | undefined;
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
    if (signal?.aborted) throw cancelled(signal);
    const site = (options.store as { [SITE]?: SiteConnect } | undefined)?.[SITE];
    const make = (setup: Setup, options: ConnectOptions, extra?: object) =>
      new Channel(setup, module, options, extra);
    const channel = site ? await site(make, setup, options) : make(setup, options);
    channel.#cleanups.push(
      onAbort(signal, () => channel.close().catch((error) => channel.host.tell(error))),
    );
    return channel;
  }

  private constructor(setup: Setup, module: CoreModule, options: ConnectOptions, extra?: object) {
    const credentials = async (
      request: CredentialsRequest,
      signal: AbortSignal,
    ): Promise<string> => {
      const given = await options.credentials!({ ...request, signal });
      const isDated = given?.expiresAt instanceof Date;
      const plain = isDated ? { ...given, expiresAt: Number(given.expiresAt) } : given;
      return argumentsJson(plain, setup.convert);
    };
    this.functions = { credentials, ...setup.functions };
    const calls = new Calls(options.store ?? memoryStore(), this.functions);
    const dial = setup.dial ?? ((core, id, target) => new Socket(core, id, target, options));
    this.host = new Host(options, dial, calls);
    this.#convert = setup.convert;
    this.module = module;
    this.protocol = setup.protocol;
    this.status = this.host.currentStatus;

    const hostOnly = {
      store: null,
      WebSocket: null,
      onError: null,
      signal: null,
      tabs: null,
      user: null,
      role: null,
    };
    const declared = {
      ...options,
      ...hostOnly,
      credentials: !!options.credentials,
      transport: options.transport ? true : null,
      logErrors: options.onError ? null : true,
      log: !!options.log,
      ...extra,
    };
    const json = argumentsJson(declared, setup.convert);
    const [seed] = crypto.getRandomValues(new BigUint64Array(1));
    try {
      this.host.core = new module.Core(setup.protocol, json, seed!, this.host);
    } catch (thrown) {
      throw explainDate(fromThrown(thrown), declared);
    }
    outsideHandlers(() => this.host.core!.timer());
    this.#cleanups.push(watchDevice((name) => this.line.signal(name)));
  }

  /** The JSON of arguments, as the core reads them. */
  json(args: object): string {
    return argumentsJson(args, this.#convert);
  }

  #send<T>(args: object | string, send: (core: Core, json: string) => T): T {
    const { core } = this.host;
    if (!core) throw new RestitchError("closed", "the client is closed");
    const json = typeof args === "string" ? args : this.json(args);
    try {
      return outsideHandlers(() => send(core, json));
    } catch (thrown) {
      throw explainDate(fromThrown(thrown), args);
    }
  }

  /** A request that the core answers at once. */
  call<T = void>(name: string, args: object = {}): T {
    return this.line.call(name, args) as T;
  }

  async request<T = void>(name: string, args: object = {}, signal?: AbortSignal): Promise<T> {
    return this.line.request(name, args, signal) as Promise<T>;
  }

  share<T = void>(
    step: ShareStep,
    sub: number,
    text = "",
    bytes: Uint8Array = new Uint8Array(),
  ): Promise<T> {
    return new Promise((resolve, reject) =>
      this.#send(text, (core) => core.share(step, sub, text, bytes, { resolve, reject })),
    );
  }

  async #request(name: string, args: object | string, signal?: AbortSignal): Promise<unknown> {
    if (signal?.aborted) throw cancelled(signal);
    let stopListening: (() => void) | undefined;
    try {
      return await new Promise((resolve, reject) => {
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
