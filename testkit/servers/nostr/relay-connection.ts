import { randomUUID } from "node:crypto";
import { matchFilters } from "nostr-tools/filter";
import type { WebSocket } from "ws";
import { parseJson } from "../parse-json.ts";
import { checkNip42 } from "./auth.ts";
import { isFilter, type Filter } from "./event-store.ts";
import { forgeries, isAuthentic, isEvent, nowSeconds, type NostrEvent } from "./events.ts";
import type { RelayRequest } from "./options.ts";
import type { RateLimiter } from "./rate-limiter.ts";
import type { ScriptedRelay } from "./relay.ts";

const AUTH_REQUIRED = "auth-required: not authenticated";

/** The relay's side of one socket. */
export class RelayConnection {
  readonly subscriptions = new Map<string, Filter[]>();

  readonly #relay: ScriptedRelay;
  readonly #socket: WebSocket;
  readonly #host: string;
  readonly #limiter: RateLimiter;
  readonly #number: number;
  readonly #challenge = randomUUID();
  #pubkey: string | undefined;
  #parked: { id: string; resume: () => void }[] = [];

  constructor(relay: ScriptedRelay, socket: WebSocket, host: string, limiter: RateLimiter) {
    this.#relay = relay;
    this.#socket = socket;
    this.#host = host;
    this.#limiter = limiter;
    this.#number = relay.connections;
    socket.on("message", (data) => this.#receive(String(data)));
    if (relay.options.auth !== "off") this.#demandAuth();
  }

  offer(event: NostrEvent): void {
    const { options, log } = this.#relay;
    for (const [id, filters] of this.subscriptions) {
      if (!matchFilters(filters, event)) continue;
      if (options.dropLive?.(event, id)) log.liveEventsDropped++;
      else {
        log.liveEventsSent++;
        this.#sendEvent(id, event);
      }
    }
  }

  #endSubscription(id: string, reason: string): void {
    this.subscriptions.delete(id);
    this.#send("CLOSED", id, reason);
  }

  #demandAuth(): void {
    this.#send("AUTH", this.#challenge);
    const { authDeadlineMs } = this.#relay.options;
    if (authDeadlineMs === undefined) return;
    const expire = () => this.#pubkey ?? this.#socket.close(1008, "authentication timed out");
    const timer = setTimeout(expire, authDeadlineMs);
    this.#socket.on("close", () => clearTimeout(timer));
  }

  #receive(text: string): void {
    const at = performance.now();
    this.#relay.log.frames.push({ connection: this.#number, at, text });
    const frame = parseJson(text);
    const [type, subject, ...filters]: unknown[] = Array.isArray(frame) ? frame : [];
    const hasId = typeof subject === "string" && subject.length >= 1 && subject.length <= 64;

    if (type === "REQ" && hasId && filters.length > 0 && filters.every(isFilter)) {
      this.#request({ connection: this.#number, id: subject, filters, at, returned: 0 });
    } else if (type === "CLOSE" && hasId) {
      this.subscriptions.delete(subject);
      this.#parked = this.#parked.filter(({ id }) => id !== subject);
    } else if (type === "EVENT" && isEvent(subject)) this.#publish(subject);
    else if (type === "AUTH" && isEvent(subject)) this.#authenticate(subject);
    else if (type === "COUNT" && hasId) {
      this.#send("CLOSED", subject, this.#overRateLimit() ?? "unsupported: no COUNT here");
    } else if (this.#relay.options.unknownFrames === "notice") {
      this.#send("NOTICE", "invalid message: unknown or malformed frame");
    }
  }

  #request(request: RelayRequest): void {
    this.#relay.log.requests.push(request);
    const refuse = (reason: string) => this.#endSubscription(request.id, reason);
    const limited = this.#overRateLimit();
    if (limited) return refuse(limited);
    if (request.filters.length > this.#relay.options.maxFilters) {
      return this.#send("NOTICE", "invalid message: too many filters");
    }
    this.#onceAuthenticated(request.id, () => this.#subscribe(request), refuse);
  }

  #subscribe(request: RelayRequest): void {
    const { options, log, store } = this.#relay;
    const { id } = request;
    if (this.#overSubscriptionLimit(id)) return;
    const interception = options.intercept?.(request);
    if (interception === "ignore") return;
    if (typeof interception === "object") return this.#endSubscription(id, interception.closed);

    const filters =
      options.until === "exclusive" ? request.filters.map(lowerUntil) : request.filters;
    this.subscriptions.set(id, filters);
    log.peakSubscriptions = Math.max(log.peakSubscriptions, this.subscriptions.size);
    if (interception === "emptyEose") return this.#send("EOSE", id);

    const { events, more } = store.queryAll(filters, options.cap);
    for (const event of events) this.#sendEvent(id, event);
    request.returned = events.length;
    log.storedEventsSent += events.length;
    const eose = options.hints ? ["EOSE", id, [more ? "more" : "finish"]] : ["EOSE", id];
    this.#send(...eose);
  }

  #publish(event: NostrEvent): void {
    const { options, log } = this.#relay;
    log.published.push(event);
    const limited = this.#overRateLimit();
    // Like Buzz, which sends no OK for a rate-limited event.
    if (limited) return this.#send("NOTICE", limited);

    const refuse = (reason: string) => this.#send("OK", event.id, false, reason);
    const store = () => {
      if (options.verify && !isAuthentic(event)) return refuse("invalid: bad id or signature");
      if (Math.abs(event.created_at - nowSeconds()) > options.maxDriftSeconds) {
        return refuse("invalid: event timestamp too far from server time");
      }
      const detail = this.#relay.publish(event) > 0 ? "" : "duplicate: already have this event";
      if (!options.withholdOk) this.#send("OK", event.id, true, detail);
    };
    this.#onceAuthenticated(event.id, store, refuse);
  }

  #authenticate(event: NostrEvent): void {
    const { options, log } = this.#relay;
    const problem = checkNip42(event, this.#challenge, this.#host);
    if (problem || options.auth === "refuse") {
      log.authRefusals++;
      const reason = problem ? `invalid: ${problem}` : "restricted: this key is not allowed";
      return this.#send("OK", event.id, false, reason);
    }
    this.#pubkey = event.pubkey;
    log.authenticated.push(event.pubkey);
    this.#send("OK", event.id, true, "");
    for (const { resume } of this.#parked.splice(0)) resume();
  }

  #onceAuthenticated(id: string, resume: () => void, refuse: (reason: string) => void): void {
    const { auth } = this.#relay.options;
    if (auth === "off" || this.#pubkey) resume();
    else if (auth === "park") this.#parked.push({ id, resume });
    else refuse(AUTH_REQUIRED);
  }

  #overRateLimit(): string | undefined {
    const { options, log } = this.#relay;
    const key = this.#pubkey ?? `connection ${this.#number}`;
    const refusal = options.rateLimit && this.#limiter.charge(key, options.rateLimit);
    if (refusal) log.rateLimitTrips++;
    return refusal;
  }

  #overSubscriptionLimit(id: string): boolean {
    const limit = this.#relay.options.subscriptionLimit;
    if (!limit || this.subscriptions.has(id) || this.subscriptions.size < limit.max) return false;
    this.#relay.log.subscriptionLimitTrips++;
    if (limit.reply === "CLOSED") this.#send("CLOSED", id, "error: too many subscriptions");
    else this.#send("NOTICE", "rejected: too many subscriptions");
    return true;
  }

  #sendEvent(id: string, event: NostrEvent): void {
    if (this.#relay.options.forgeFirst) {
      for (const forged of forgeries(event)) this.#send("EVENT", id, forged);
    }
    this.#send("EVENT", id, event);
  }

  #send(...frame: unknown[]): void {
    this.#socket.send(JSON.stringify(frame));
  }
}

function lowerUntil(filter: Filter): Filter {
  return filter.until === undefined ? filter : { ...filter, until: filter.until - 1 };
}
