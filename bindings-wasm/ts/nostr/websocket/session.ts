// What a relay would do with one socket's messages, done through the client.

import { messageOf, type RestitchError } from "../../errors.ts";
import type { GapItem } from "../../types.ts";
import type { NostrClient } from "../client.ts";
import type { Filter, NostrEvent } from "../types.ts";
import type { Challenges } from "./challenges.ts";
import type { Line, Peer } from "./socket.ts";

export interface Setup {
  client: NostrClient;
  challenges: Challenges;
  onGap(gap: GapItem, request: { id: string; filters: Filter[] }): void;
}

/** A library that has not answered a challenge by then is one that waits to be refused first. */
const AUTH_PATIENCE_MS = 1000;
const AUTH_REQUIRED = "auth-required: the relay wants AUTH";

const PREFIXES: Record<string, string> = {
  "invalid-argument": "invalid",
  "auth-required": "auth-required",
  "auth-failed": "restricted",
  refused: "blocked",
};

function refusalOf(error: unknown): string {
  return `${PREFIXES[(error as RestitchError).code] ?? "error"}: ${messageOf(error)}`;
}

const isEphemeral = ({ kind }: NostrEvent): boolean => kind >= 20_000 && kind < 30_000;

/** A REQ, a COUNT or an EVENT that is under way. */
class Job {
  readonly stop = new AbortController();
  /** The relay has served it, so it is not waiting for AUTH. */
  isServed = false;
  /** The library has been told that it is over. */
  isMuted = false;
  readonly refusal: (reason: string) => unknown[];

  constructor(refusal: (reason: string) => unknown[]) {
    this.refusal = refusal;
  }
}

export class RelaySession implements Peer {
  readonly #setup: Setup;
  readonly #relay: string;
  readonly #line: Line;
  readonly #jobs = new Set<Job>();
  readonly #subscriptions = new Map<string, Job>();
  readonly #cleanups: (() => void)[];
  #patience?: ReturnType<typeof setTimeout>;

  constructor(setup: Setup, relay: string, line: Line) {
    [this.#setup, this.#relay, this.#line] = [setup, relay, line];
    this.#cleanups = [
      setup.challenges.listen(relay, (challenge, answered) => this.#challenge(challenge, answered)),
      setup.client.status.subscribe(({ state }) => state === "closed" && line.hangUp()),
    ];
  }

  close(): void {
    clearTimeout(this.#patience);
    for (const cleanup of this.#cleanups) cleanup();
    for (const job of this.#jobs) job.stop.abort();
  }

  #say(...frame: unknown[]): void {
    this.#line.say(JSON.stringify(frame));
  }

  receive(text: string): void {
    try {
      const [type, first, ...rest] = JSON.parse(text) as [string, string & NostrEvent, ...Filter[]];
      if (type === "REQ") this.#subscribe(first, rest);
      else if (type === "CLOSE") this.#unsubscribe(first);
      else if (type === "COUNT") this.#count(first, rest);
      else if (type === "EVENT") this.#publish(first);
      else if (type === "AUTH") this.#authenticate(first);
      else if (type === "NEG-OPEN")
        this.#say("NEG-ERR", first, "blocked: restitch catches up by itself");
      else this.#say("NOTICE", `unsupported: ${type}`);
    } catch (error) {
      this.#say("NOTICE", `invalid: ${messageOf(error)}`);
    }
  }

  #start(
    refusal: Job["refusal"],
    work: (job: Job, say: (...frame: unknown[]) => void) => Promise<void>,
  ): Job {
    const job = new Job(refusal);
    const say = (...frame: unknown[]) => job.isMuted || this.#say(...frame);
    this.#jobs.add(job);
    void work(job, say)
      .catch((error) => job.stop.signal.aborted || say(...refusal(refusalOf(error))))
      .finally(() => this.#jobs.delete(job));
    return job;
  }

  #subscribe(id: string, filters: Filter[]): void {
    const replaced = this.#subscriptions.get(id);
    const job = this.#start(
      (reason) => ["CLOSED", id, reason],
      async (job, say) => {
        const { signal } = job.stop;
        const items = this.#setup.client.subscribe(filters, { relays: [this.#relay], signal });
        // Libraries test their socket with such a REQ, and would give up on it in an outage.
        let owesEose = filters.some((filter) => filter.limit !== 0);
        if (!owesEose) say("EOSE", id);
        for await (const item of items) {
          if (job.isMuted) continue;
          if (item.type === "event") this.#line.say(`["EVENT",${JSON.stringify(id)},${item.raw}]`);
          if (item.type === "gap") this.#setup.onGap(item, { id, filters });
          if (item.type === "caughtUp" && owesEose) say("EOSE", id);
          owesEose &&= item.type !== "caughtUp";
          job.isServed ||= item.type !== "gap";
        }
      },
    );
    // The old one goes second, so that the relay stays connected.
    if (replaced) this.#unsubscribe(id);
    this.#subscriptions.set(id, job);
  }

  #unsubscribe(id: string): void {
    const job = this.#subscriptions.get(id);
    this.#subscriptions.delete(id);
    if (!job || job.isMuted) return;
    job.isMuted = true;
    job.stop.abort();
  }

  #count(id: string, filters: Filter[]): void {
    this.#start(
      (reason) => ["CLOSED", id, reason],
      async ({ stop: { signal } }, say) => {
        const { count, relays } = await this.#setup.client.count(filters, {
          relays: [this.#relay],
          signal,
        });
        const { status, message, approximate } = relays[0] ?? {};
        if (count !== undefined) say("COUNT", id, { count, approximate: approximate || undefined });
        else if (status === "refused") say("CLOSED", id, message);
        else
          say(
            "CLOSED",
            id,
            status === "unsupported" ? `unsupported: ${message}` : `error: ${status}`,
          );
      },
    );
  }

  #publish(event: NostrEvent): void {
    const { id } = event;
    this.#start(
      (reason) => ["OK", id, false, reason],
      async (_job, say) => {
        // Without a `sig`, the client would sign it with the app's key.
        if (!event.sig) return say("OK", id, false, "invalid: the event has no sig");
        const options = { relays: [this.#relay], outbox: !isEphemeral(event), wait: true };
        const { status, message } = (await this.#setup.client.publish(event, options)).relays[0]!;
        const isAnswer = status === "accepted" || status === "rejected";
        say("OK", id, status === "accepted", isAnswer ? message : `error: ${status}`);
      },
    );
  }

  #challenge(challenge: string, answered: Promise<unknown>): void {
    clearTimeout(this.#patience);
    this.#patience = setTimeout(() => this.#refuseUnserved(answered), AUTH_PATIENCE_MS);
    void answered.then(() => clearTimeout(this.#patience));
    queueMicrotask(() => this.#say("AUTH", challenge));
  }

  /** The jobs go on unheard for a while, since they hold the connection that the challenge is for. */
  #refuseUnserved(answered: Promise<unknown>): void {
    for (const job of [...this.#jobs].filter((job) => !job.isServed && !job.isMuted)) {
      job.isMuted = true;
      this.#say(...job.refusal(AUTH_REQUIRED));
      void answered.then(() => setTimeout(() => job.stop.abort(), AUTH_PATIENCE_MS));
    }
  }

  #authenticate(event: NostrEvent): void {
    this.#setup.challenges.answer(this.#relay, event);
    this.#say("OK", event.id, true, "");
  }
}
