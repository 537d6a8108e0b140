import type { WebSocket } from "ws";
import { jsonReply, NOT_FOUND, ScriptedServer, type HttpRequest } from "../scripted-server.ts";
import { BuzzQuery } from "./buzz-query.ts";
import { EventStore, type Filter } from "./event-store.ts";
import type { NostrEvent } from "./events.ts";
import { DEFAULTS, type RelayOptions } from "./options.ts";
import { RateLimiter } from "./rate-limiter.ts";
import { RelayConnection } from "./relay-connection.ts";
import { RelayLog } from "./relay-log.ts";

export { BUZZ, type RelayOptions, type RelayRequest } from "./options.ts";

const NIP11_TYPE = "application/nostr+json";

/** A Nostr relay with the habits of real ones, each of which a test can turn on. */
export class ScriptedRelay extends ScriptedServer {
  readonly options: RelayOptions;
  readonly store = new EventStore();
  readonly query = new BuzzQuery(this.store);
  log = new RelayLog();

  readonly #connections = new Set<RelayConnection>();
  readonly #limiter = new RateLimiter();

  private constructor(options: Partial<RelayOptions>) {
    super();
    this.options = { ...DEFAULTS, ...options };
  }

  static start(options: Partial<RelayOptions> = {}): Promise<ScriptedRelay> {
    return new ScriptedRelay(options).listen();
  }

  /** The subscriptions open now, on all connections. */
  get subscriptions(): { id: string; filters: Filter[] }[] {
    return [...this.#connections].flatMap((connection) =>
      [...connection.subscriptions].map(([id, filters]) => ({ id, filters })),
    );
  }

  /** Stores and broadcasts without any check, also during a restart. Returns how many were new. */
  publish(events: NostrEvent | NostrEvent[]): number {
    const fresh = [events].flat().filter((event) => this.store.add(event));
    for (const connection of this.#connections) for (const event of fresh) connection.offer(event);
    return fresh.length;
  }

  resetLog(): void {
    this.log = new RelayLog();
  }

  protected override accept(socket: WebSocket, url: URL): void {
    const connection = new RelayConnection(this, socket, url.host, this.#limiter);
    this.#connections.add(connection);
    socket.on("close", () => this.#connections.delete(connection));
  }

  protected override respond(request: HttpRequest) {
    const { info, httpQuery, cap } = this.options;
    if (httpQuery && request.method === "POST" && request.url.pathname === "/query") {
      return this.query.respond(request, cap);
    }
    if (!request.headers.accept?.includes(NIP11_TYPE)) return NOT_FOUND;
    this.log.infoRequests++;
    return info ? jsonReply(200, info, NIP11_TYPE) : NOT_FOUND;
  }
}
