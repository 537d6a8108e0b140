import type { Socket } from "node:net";
import type { WebSocket } from "ws";
import { jsonReply, NOT_FOUND, ScriptedServer } from "../scripted-server.ts";
import type { HttpReply, HttpRequest } from "../scripted-server.ts";
import { resolveCursor, type Start } from "./cursor.ts";
import { EventLog } from "./event-log.ts";
import { filterFromQuery, type StreamFilter } from "./filter.ts";
import { DEFAULTS, type JetstreamOptions } from "./options.ts";
import { pack, Subscriber, type StreamRequest } from "./subscriber.ts";
import { infoFrame, pathOf, type Wire } from "./wire.ts";
import { DICTIONARY_PATH, idOf } from "./zstd.ts";

export type { JetstreamOptions, StreamRequest, Wire };

type Verdict = { filter: StreamFilter; start: Start } | { error: string; reply: HttpReply };

/** A Jetstream instance. Give several the same log to test failover. */
export class ScriptedJetstream extends ScriptedServer {
  readonly options: JetstreamOptions;
  readonly events: EventLog;
  /** Every attempt to upgrade, refused ones included. */
  readonly requests: StreamRequest[] = [];
  /** How often it has given its dictionary out. */
  downloads = 0;

  readonly #subscribers = new Set<Subscriber>();
  #nextOrder: number[] = [];

  private constructor(options: Partial<JetstreamOptions>, events: EventLog) {
    super(options.deflates);
    this.options = { ...DEFAULTS, ...options };
    this.events = events;
  }

  static start(options: Partial<JetstreamOptions> = {}, events = new EventLog()) {
    return new ScriptedJetstream(options, events).listen();
  }

  /** The endpoint, path included. */
  override get url(): string {
    return super.url + pathOf(this.options.wire);
  }

  get eventsSent(): number {
    return this.requests.reduce((sum, request) => sum + request.sent, 0);
  }

  /**
   * The next connection gets these log indexes in this order, less any before its cursor, and then
   * what follows the highest. An index left out is lost, as when legacy switches to live.
   */
  serveNextInOrder(indexes: number[]): void {
    this.#nextOrder = indexes;
  }

  /** Ends every stream, on v2 with an error frame. */
  fail(error: "ConsumerTooSlow" | "InternalError", message = "injected failure"): void {
    for (const subscriber of this.#subscribers) subscriber.fail(error, message);
  }

  override restart(code = 1001, downMs = 0): Promise<void> {
    return super.restart(code, downMs);
  }

  protected override refuseUpgrade(
    url: URL,
    headers: HttpRequest["headers"],
  ): HttpReply | undefined {
    const request = this.#describe(url);
    const verdict = this.#judge(request, /deflate/.test(`${headers["sec-websocket-extensions"]}`));
    if (!("error" in verdict)) return undefined;
    this.requests.push({ ...request, refused: verdict.error });
    return verdict.reply;
  }

  protected override accept(socket: WebSocket, url: URL, tcp: Socket): void {
    const request = this.#describe(url);
    const verdict = this.#judge(request);
    if ("error" in verdict) return socket.terminate();
    this.requests.push(Object.assign(request, { bytes: () => tcp.bytesWritten }));

    const { filter, start } = verdict;
    if (request.wire === "v2" && start.tooOld && !this.options.mute) {
      const seq = this.options.firstSeq + start.index;
      const info = infoFrame("OutdatedCursor", `cursor is too old; starting at seq ${seq}`);
      socket.send(pack(request, info));
    }
    const scripted = this.#nextOrder.filter((index) => index >= start.index);
    this.#nextOrder = [];
    const position = scripted.reduce((next, index) => Math.max(next, index + 1), start.index);
    const plan = { request, filter, scripted, position };
    const subscriber = new Subscriber(socket, tcp, this.events, this.options, plan);
    this.#subscribers.add(subscriber);
    socket.on("close", () => this.#subscribers.delete(subscriber));
  }

  // The URL is judged before the upgrade, so a plain GET reveals why a dial was refused.
  protected override respond({ url }: HttpRequest): HttpReply {
    const { dictionary } = this.options;
    if (url.pathname === DICTIONARY_PATH && dictionary) {
      this.downloads++;
      return { status: 200, body: Buffer.from(dictionary), type: "application/octet-stream" };
    }
    const verdict = this.#judge(this.#describe(url));
    return "error" in verdict ? verdict.reply : { status: 426, body: "upgrade required" };
  }

  #describe(url: URL): StreamRequest {
    const newWire = url.pathname === pathOf("v2") ? "v2" : "v1";
    const wire = this.options.wire === "legacy" ? "legacy" : newWire;
    const text = url.searchParams.get("cursor");
    const cursor = text === null ? undefined : /^\d+$/.test(text) ? Number(text) : NaN;
    const isAsked =
      wire === "v2"
        ? url.searchParams.has("zstdDictionary")
        : url.searchParams.get("compress") === "true";
    const dictionary = isAsked ? this.options.dictionary : undefined;
    return { url, wire, cursor, dictionary, at: performance.now(), sent: 0, received: [] };
  }

  #judge({ url, wire, cursor, dictionary }: StreamRequest, offersDeflate = false): Verdict {
    const refuse = (status: number, error: string, message: string) => ({
      error,
      reply: wire === "v2" ? jsonReply(status, { error, message }) : { status, body: message },
    });
    if (url.pathname !== pathOf(wire)) return { error: "NotFound", reply: NOT_FOUND };
    if (this.options.unavailable) return refuse(503, "ServiceUnavailable", "starting");
    const askedId = wire === "v2" && url.searchParams.get("zstdDictionary");
    if (askedId && !(dictionary && idOf(dictionary) === Number(askedId))) {
      return refuse(400, "UnknownZstdDictionary", "this server has no such dictionary");
    }
    if (wire === "v1" && dictionary && offersDeflate) {
      return refuse(400, "InvalidRequest", "zstd and permessage-deflate exclude each other");
    }
    const filter = filterFromQuery(wire, url.searchParams);
    if (typeof filter === "string") return refuse(400, "InvalidRequest", filter);
    if (Number.isNaN(cursor)) return refuse(400, "InvalidRequest", "invalid cursor");

    const start = resolveCursor(cursor, wire, this.events, this.options);
    if (wire === "v2" && start.tooOld === "seq") {
      const floor = this.options.firstSeq + start.index;
      const message = `cursor ${cursor} below lookback floor ${floor}; resume from a later one`;
      return refuse(400, "CursorTooOld", message);
    }
    return { filter, start };
  }
}
