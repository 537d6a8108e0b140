// A member's place in a group: its link to the hub, and its own turn at being that.

import type { Channel, Setup } from "../../channel.ts";
import { RestitchError } from "../../errors.ts";
import type { MakeChannel } from "../../site.ts";
import type { ConnectOptions } from "../../types.ts";
import { Changes, delay, first } from "../changes.ts";
import type { Answer, Link } from "../link.ts";
import { takeLock, whileAwake } from "../locks.ts";
import { Caller } from "../service.ts";
import type { Site } from "../site.ts";
import { groupOf, userOf } from "./group.ts";
import { runHub } from "./hub.ts";

/** A user may leave a prompt open, and public events should not wait for that. */
const IDENTIFY_MS = 1000;

export interface Member {
  site: Site;
  make: MakeChannel;
  setup: Setup;
  options: ConnectOptions;
  channel: Channel;
}

/** What the app has changed since `connect`. Each change moves the client to the group that fits it now. */
export interface Settings {
  relays?: string[];
  signer?: boolean;
}

/** Waits while the page is frozen. The signal aborts when it is about to be again, or with the given one. */
async function untilFrozen(signal: AbortSignal): Promise<AbortSignal> {
  await whileAwake();
  const freezing = new AbortController();
  const running = AbortSignal.any([signal, freezing.signal]);
  globalThis.document?.addEventListener("freeze", () => freezing.abort(), { signal: running });
  return running;
}

export class Membership {
  /** Told when the link comes or goes. */
  readonly changes = new Changes();
  readonly #member: Member;
  readonly #answer: Answer;
  readonly #closing = new AbortController();
  readonly closed: AbortSignal = this.#closing.signal;
  readonly #hubs = new Set<Promise<void>>();
  #settings: Settings;
  #isPaused = false;
  #user?: Promise<unknown>;
  #choosing?: AbortController;
  #joined?: { caller: Caller; left: AbortController };

  constructor(member: Member, settings: Settings, answer: Answer) {
    [this.#member, this.#settings, this.#answer] = [member, settings, answer];
    this.#move();
  }

  get link(): Link | undefined {
    return this.#joined?.caller.link;
  }

  get isPaused(): boolean {
    return this.#isPaused;
  }

  /** Waits for a hub. */
  async reach(signal?: AbortSignal): Promise<Link> {
    for (;;) {
      if (this.closed.aborted) throw new RestitchError("closed", "the client is closed");
      if (this.link) return this.link;
      await this.changes.next(signal);
    }
  }

  change(settings: Settings): void {
    if ("signer" in settings) this.#user = undefined;
    else if (String(settings.relays) === String(this.#settings.relays)) return;
    this.#settings = { ...this.#settings, ...settings };
    this.#move();
  }

  /** A paused client has a paused hub of its own, which keeps its writes. Resolves once it has left the last. */
  async setPaused(isPaused: boolean): Promise<void> {
    if (isPaused === this.#isPaused) return;
    this.#isPaused = isPaused;
    this.#move();
    await Promise.all(this.#hubs);
  }

  #move(): void {
    this.#leave();
    const { signal } = (this.#choosing = new AbortController());
    this.#choose(signal).catch((error) => signal.aborted || this.#member.channel.host.tell(error));
  }

  async #choose(signal: AbortSignal): Promise<void> {
    const { channel, setup, options } = this.#member;
    const joinAlone = () => signal.aborted || this.#join(`alone ${crypto.randomUUID()}`);
    // Several changes in a row make one move.
    await undefined;
    if (this.#isPaused || signal.aborted) return void joinAlone();
    // Whoever cannot be told from another user shares with nobody.
    const user = (this.#user ??= userOf(channel, setup, options, this.closed).catch(() =>
      crypto.randomUUID(),
    ));
    await first(signal, (signal) => [user, delay(IDENTIFY_MS, signal).then(joinAlone)]);
    const group = await groupOf(channel, setup, this.#settings, await user);
    if (!signal.aborted) this.#join(group);
  }

  #join(group: string): void {
    this.#leaveGroup();
    const address = this.#member.site.address(group);
    const left = new AbortController();
    this.#joined = { caller: new Caller(address, this.changes, this.#answer), left };
    const hub = this.#takeTurns(address, left.signal)
      .catch((error) => left.signal.aborted || this.#member.channel.host.tell(error))
      .then(() => void this.#hubs.delete(hub));
    this.#hubs.add(hub);
  }

  async #takeTurns(address: string, signal: AbortSignal): Promise<void> {
    const { make, setup, options, channel } = this.#member;
    const hub = {
      make,
      setup,
      options: { ...options, ...this.#settings },
      functions: channel.functions,
      isPaused: this.#isPaused,
    };
    while (!signal.aborted) {
      const running = await untilFrozen(signal);
      const lock = await takeLock(address, { signal: running }).catch((error) => {
        if (!running.aborted) throw error;
      });
      if (!lock) continue;
      // The next tab need not wait for the close, which a frozen one cannot finish.
      const stopped = AbortSignal.any([running, lock.lost]);
      stopped.addEventListener("abort", lock.release);
      await runHub(address, hub, stopped).finally(lock.release);
    }
  }

  #leaveGroup(): void {
    const joined = this.#joined;
    this.#joined = undefined;
    joined?.caller.close();
    joined?.left.abort();
    this.changes.notify();
  }

  #leave(): void {
    this.#choosing?.abort();
    this.#leaveGroup();
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#leave();
    await Promise.all(this.#hubs);
  }
}
