import { randomUUID } from "node:crypto";
import type { WebSocket } from "ws";
import { jsonReply, NOT_FOUND, ScriptedServer } from "../scripted-server.ts";
import type { HttpReply, HttpRequest } from "../scripted-server.ts";
import { stringifyBig, toSeq } from "./big-json.ts";
import { DEFAULTS, type PlantOptions } from "./options.ts";
import { PlantConnection, type Command } from "./plant-connection.ts";
import { Topics, type Update } from "./topics.ts";

export { CLOSE_BAD_TOKEN, CLOSE_TOKEN_EXPIRED } from "./plant-connection.ts";
export type { PlantOptions, Update };

/** A home-grown JSON protocol of plant tags and numbered topics. The kit's README lists its frames. */
export class PlantServer extends ScriptedServer {
  readonly options: PlantOptions;
  readonly topics: Topics;
  /** Every command received, in a frame or in the URL. */
  readonly commands: (Command & { connection: number; at: number })[] = [];
  /** The URL of every request for a history page. */
  readonly historyReads: URL[] = [];
  /** That many of the next history requests get 500. */
  historyFailures = 0;

  readonly #connections = new Set<PlantConnection>();
  readonly #tokens = new Map<string, number>();

  private constructor(options: Partial<PlantOptions>) {
    super();
    this.options = { ...DEFAULTS, ...options };
    this.topics = new Topics(this.options.firstSeq);
  }

  static start(options: Partial<PlantOptions> = {}): Promise<PlantServer> {
    return new PlantServer(options).listen();
  }

  /** The topics subscribed now, once per connection. */
  get subscriptions(): string[] {
    return [...this.#connections].flatMap((connection) => [...connection.topics]);
  }

  /** `expiresAt` is in Unix milliseconds. Tokens survive restarts. */
  issueToken(ttlMs = 3_600_000): { token: string; expiresAt: number } {
    const issued = { token: randomUUID(), expiresAt: Date.now() + ttlMs };
    this.#tokens.set(issued.token, issued.expiresAt);
    return issued;
  }

  tokenExpiry(token: string): number | undefined {
    return this.#tokens.get(token);
  }

  publish(topic: string, value: unknown): Update {
    const update = this.topics.append(topic, value);
    for (const connection of this.#connections) connection.offer(update);
    return update;
  }

  override restart(code = 1012, downMs = 0, { newEpoch = false } = {}): Promise<void> {
    const restarted = super.restart(code, downMs);
    if (newEpoch) this.topics.newEpoch();
    return restarted;
  }

  protected override accept(socket: WebSocket, url: URL): void {
    const connection = new PlantConnection(this, socket, url.searchParams);
    this.#connections.add(connection);
    socket.on("close", () => this.#connections.delete(connection));
  }

  protected override respond({ url }: HttpRequest): HttpReply {
    if (url.pathname !== "/history") return NOT_FOUND;
    this.historyReads.push(url);
    if (this.historyFailures > 0) {
      this.historyFailures--;
      return jsonReply(500, { error: "injected failure" });
    }
    const { retained, pageSize, quoteSeq } = this.options;
    const { topic, after = "0", limit = pageSize } = Object.fromEntries(url.searchParams);
    const [afterSeq, size] = [toSeq(after), Math.min(Number(limit), pageSize)];
    if (topic === undefined || afterSeq === undefined || !(size > 0)) {
      return jsonReply(400, { error: "expected topic, and numbers for after and limit" });
    }
    const rest = this.topics.after(topic, afterSeq, retained);
    const page = {
      epoch: this.topics.epoch,
      updates: rest.slice(0, size),
      more: rest.length > size,
    };
    return { status: 200, body: stringifyBig(page, quoteSeq), type: "application/json" };
  }
}
