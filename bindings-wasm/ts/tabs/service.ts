// How other tabs find the one that holds a lock, and get a link to it.

import { Changes } from "./changes.ts";
import { type Answer, Link } from "./link.ts";
import { confirmLocks, hold } from "./locks.ts";

type Notice = { who: true } | { at: string } | { gone: string } | { hello: string; to: string };

const CHECK_EVERY_MS = 2000;

const channelAt = (address: string) => new BroadcastChannel(`${address} service`);

/** Takes calls until the signal aborts. `accept` gives the way to answer one caller. */
export function serve(address: string, stopped: AbortSignal, accept: (link: Link) => Answer): void {
  const id = crypto.randomUUID();
  const channel = channelAt(address);
  const post = (notice: Notice) => channel.postMessage(notice);
  const links = new Set<Link>();
  /** One answer serves all who ask meanwhile. */
  let isConfirming = false;
  const greet = (name: string): void => {
    const link: Link = new Link(name, (...call) => answer(...call));
    const answer = accept(link);
    const close = (): void => link.close();
    links.add(link);
    link.closed.addEventListener("abort", () => links.delete(link));
    // The caller holds this lock for as long as its tab lives.
    navigator.locks.request(name, { signal: link.closed }, close).catch(close);
    link.tell("ready");
  };
  channel.onmessage = async ({ data }: MessageEvent<Notice>) => {
    if (isConfirming && "who" in data) return;
    // A tab that thaws must not offer what it no longer holds.
    isConfirming ||= "who" in data;
    await confirmLocks();
    isConfirming &&= !("who" in data);
    if (stopped.aborted) return;
    if ("who" in data) post({ at: id });
    else if ("hello" in data && data.to === id) greet(data.hello);
  };
  post({ at: id });
  stopped.addEventListener("abort", () => {
    for (const link of links) link.close();
    post({ gone: id });
    channel.close();
  });
}

/** Keeps a link to whoever serves an address. */
export class Caller {
  readonly #channel: BroadcastChannel;
  readonly #answer: Answer;
  readonly #changes: Changes;
  readonly #checking = setInterval(() => this.#check(), CHECK_EVERY_MS);
  #server?: string;
  #link?: Link;
  #isReady = false;

  /** `changes` is told when the link comes or goes. */
  constructor(address: string, changes: Changes = new Changes(), answer: Answer = () => {}) {
    this.#channel = channelAt(address);
    this.#answer = answer;
    this.#changes = changes;
    this.#channel.onmessage = ({ data }: MessageEvent<Notice>) => {
      if ("at" in data && data.at !== this.#server) void this.#call(data.at);
      else if ("gone" in data && data.gone === this.#server) this.#link?.close();
    };
    this.#post({ who: true });
  }

  #post(notice: Notice): void {
    this.#channel.postMessage(notice);
  }

  /** A notice may have been missed too. */
  #check(): void {
    if (this.#link) this.#link.check();
    else this.#post({ who: true });
  }

  get link(): Link | undefined {
    return this.#isReady ? this.#link : undefined;
  }

  async #call(server: string): Promise<void> {
    this.#hangUp();
    const name = `restitch link ${crypto.randomUUID()}`;
    const link = new Link(name, (call, args, signal) => {
      if (call !== "ready") return this.#answer(call, args, signal);
      this.#isReady = true;
      return this.#changes.notify();
    });
    [this.#server, this.#link] = [server, link];
    link.closed.addEventListener("abort", () => {
      if (this.#link !== link) return;
      this.#hangUp();
      this.#post({ who: true });
    });
    const alive = await hold(name);
    if (link.closed.aborted) return alive?.release();
    link.closed.addEventListener("abort", () => alive?.release());
    this.#post({ hello: name, to: server });
  }

  #hangUp(): void {
    const link = this.#link;
    [this.#server, this.#link, this.#isReady] = [undefined, undefined, false];
    link?.close();
    if (link) this.#changes.notify();
  }

  close(): void {
    clearInterval(this.#checking);
    this.#hangUp();
    this.#channel.close();
  }
}
