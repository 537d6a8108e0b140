// One member as its hub serves it.

import type { Channel } from "../../channel.ts";

import type { DeviceSignal, SubscriptionStatus } from "../../types.ts";
import { Changes } from "../changes.ts";
import type { Answer, Link } from "../link.ts";
import { whileAwake } from "../locks.ts";
import { openOutbox } from "../outboxes.ts";
import { type Change, type Follow, type News, plain, type Request, WRITES } from "./messages.ts";

/** A frozen member keeps only the latest of its reports and log entries. */
const MOST_KEPT = 256;

const noNews = (): News => ({ subscriptions: new Map(), reports: [], entries: [] });

export class Guest {
  readonly link: Link;
  /** When its tab was last shown, while it is. */
  shownAt?: number;
  /** The app reads `results()`. */
  readsResults = false;
  /** The writes whose results should go to it. */
  readonly queued = new Set<string>();
  readonly #channel: Channel;
  readonly #readers: Changes;
  /** The hub's id of each of its subscriptions. */
  readonly #subs = new Map<number, number>();
  readonly #hasNews = new Changes();
  #news?: News;

  /** `readers` is told when it begins to read results. */
  constructor(channel: Channel, link: Link, readers: Changes) {
    [this.#channel, this.link, this.#readers] = [channel, link, readers];
    const stop = channel.status.subscribe((status) =>
      this.tell((news) => (news.status = plain(status))),
    );
    link.closed.addEventListener("abort", () => {
      stop();
      for (const sub of [...this.#subs.keys()]) this.#leave(sub);
    });
  }

  tell(add: (news: News) => unknown): void {
    const news = (this.#news ??= noNews());
    add(news);
    for (const list of [news.reports, news.entries]) list.splice(0, list.length - MOST_KEPT);
    this.#hasNews.notify();
  }

  readonly answer: Answer = (name, args, signal) => {
    const calls: Record<string, (args: never) => unknown> = {
      // A write follows only an answer, so a frozen hub never has one that it might send later.
      ping: async () => void (await whileAwake()),
      news: () => this.#nextNews(),
      follow: (follow: Follow) => this.#follow(follow),
      pull: (sub: number) => this.#channel.share("pull", this.#subs.get(sub) ?? 0),
      change: (change: Change) => this.#change(change),
      leave: (sub: number) => this.#leave(sub),
      request: (request: Request) => this.#request(request, signal),
      resume: () => this.#channel.call("resume"),
      shown: (isShown: boolean) => void (this.shownAt = isShown ? performance.now() : undefined),
      signal: (signal: DeviceSignal) => this.#channel.line.signal(signal),
      results: (reads: boolean) => {
        this.readsResults = reads;
        this.#readers.notify();
      },
    };
    return calls[name]!(args);
  };

  async #nextNews(): Promise<News> {
    while (!this.#news) await this.#hasNews.next(this.link.closed);
    const news = { ...this.#news, stats: this.#channel.stats() };
    this.#news = undefined;
    return news;
  }

  async #follow({ sub, json, group, position }: Follow): Promise<void> {
    this.#leave(sub);
    const id = this.#channel.line.call("subscribe", json) as number;
    this.#subs.set(sub, id);
    await this.#channel.share("follow", id, group, position);
    void this.#watchStatus(sub, id);
  }

  async #watchStatus(sub: number, id: number): Promise<void> {
    let after: number | undefined;
    while (this.#subs.get(sub) === id) {
      const asked = this.#channel.request<{
        version: number;
        status: SubscriptionStatus;
      }>("status", { sub: id, after });
      const answer = await asked.catch(() => undefined);
      if (!answer && after === undefined) return;
      // One that closes has met another, and the same request now finds that.
      if (answer?.status.phase === "closed" && after === undefined) return;
      after = answer?.status.phase === "closed" ? undefined : answer?.version;
      if (answer && after !== undefined)
        this.tell((news) => news.subscriptions.set(sub, answer.status));
    }
  }

  async #change({ sub, name, json, group }: Change): Promise<void> {
    const id = this.#subs.get(sub);
    if (id === undefined) return;
    const source =
      group === undefined
        ? id
        : await this.#channel.share<number | undefined>("regroup", id, group);
    // Others read the same events, so it follows anew with what it now asks for.
    if (source === undefined) return this.#leave(sub);
    this.#channel.line.call(name, `{"sub":${source},${json.slice(1)}`);
  }

  #leave(sub: number): void {
    const id = this.#subs.get(sub);
    this.#subs.delete(sub);
    this.#news?.subscriptions.delete(sub);
    // It fails only when the hub is closing.
    if (id !== undefined) this.#channel.share("leave", id).catch(() => {});
  }

  async #request({ name, args }: Request, signal: AbortSignal): Promise<unknown> {
    const { line } = this.#channel;
    if (!WRITES.includes(name))
      return line.request(name, args, AbortSignal.any([signal, this.link.closed]));
    // A write goes on when its tab has gone.
    const result = (await line.request(name, args, signal)) as {
      id?: string;
      event?: { id: string };
      queued: boolean;
    };
    const id = result.event?.id ?? result.id!;
    if (result.queued) {
      if (this.readsResults) this.queued.add(id);
    } else if (this.link.closed.aborted && JSON.parse(args as string).options?.outbox) {
      await openOutbox(line);
      await this.#channel.share("addResult", 0, JSON.stringify({ id, partial: false, result }));
    }
    return result;
  }
}
