// A client with `tabs: "share"`. Its own core checks arguments, and has its buffers, consumers and names.
// Whatever needs a socket goes to the hub.

import { explainDate } from "../../arguments.ts";
import type { Channel, Line, Setup } from "../../channel.ts";
import type { CallResult, WriteOptions } from "../../custom/types.ts";
import { RestitchError } from "../../errors.ts";
import { StatusValue } from "../../host/status.ts";
import { normalizeWith } from "../../nostr/url.ts";
import type { MakeChannel } from "../../site.ts";
import type { ConnectOptions, DeviceSignal, Stats, Status } from "../../types.ts";
import { type Answer, Gone } from "../link.ts";
import { isVisible, whileAwake } from "../locks.ts";
import { openOutbox } from "../outboxes.ts";
import type { Site } from "../site.ts";
import { type Args, Follower } from "./follower.ts";
import { Membership } from "./membership.ts";
import { type News, plain, type Request, WRITES } from "./messages.ts";

interface WriteArgs {
  options?: WriteOptions | null;
}

const RESULTS = 0;
const AT_HUB = ["query", "count", "connected", ...WRITES];
const AT_HUBS_OUTBOX = ["listOutbox", "awaitWrite", "cancelWrite", "clearOutbox"];
const CHANGES = ["update", "reroute", "setForeground"];

export function openMember(
  site: Site,
  make: MakeChannel,
  setup: Setup,
  options: ConnectOptions,
): Channel {
  const channel = make(setup, options, { role: "member" });
  channel.line = new MemberLine(site, make, setup, options, channel);
  return channel;
}

class MemberLine implements Line {
  readonly #channel: Channel;
  readonly #own: Line;
  readonly #isNostr: boolean;
  readonly #membership: Membership;
  readonly #followers = new Map<number, Follower>();
  readonly #relays = new Set<string>();
  readonly #status: StatusValue;
  #statusAtHub?: Status;
  #statsAtHub?: Stats;
  /** The JSON of the status that the app has. */
  #shown = "";
  #readsResults = false;
  #hasHadHub = false;

  constructor(
    site: Site,
    make: MakeChannel,
    setup: Setup,
    options: ConnectOptions,
    channel: Channel,
  ) {
    [this.#channel, this.#own, this.#isNostr] = [channel, channel.line, setup.protocol === "nostr"];
    const { relays } = JSON.parse(
      channel.json({ relays: (options as { relays?: unknown }).relays }),
    );
    for (const url of [relays ?? []].flat()) this.#relays.add(normalizeWith(channel.module, url));
    const settings = this.#isNostr ? { relays: [...this.#relays].sort() } : {};
    this.#membership = new Membership(
      { site, make, setup, options, channel },
      settings,
      this.#answer,
    );
    channel.status = this.#status = new StatusValue((thrown) => channel.host.threw(thrown));
    channel.host.currentStatus.subscribe(() => this.#showStatus());
    // It ends with the client.
    this.#listen().catch(() => {});
  }

  readonly #answer: Answer = async (name, args, signal) => {
    if (name === "function") {
      const call = args as { name: string; argument: never };
      return this.#channel.functions[call.name]!(call.argument, signal);
    }
    if (name === "ping") return void (await whileAwake());
    await openOutbox(this.#own);
    await this.#channel.share("addResult", RESULTS, args);
    // A member is always paused, so this only waits for the commit.
    return this.#own.request("pause", {});
  };

  async #listen(): Promise<void> {
    for (;;) {
      const link = await this.#membership.reach();
      link.tell("shown", isVisible());
      link.tell("results", this.#readsResults);
      this.#hasHadHub = true;
      while (!link.closed.aborted)
        await link.ask<News>("news").then(
          (news) => this.#take(news),
          () => link.close(),
        );
      this.#statusAtHub = undefined;
      this.#showStatus();
    }
  }

  #take({ status, stats, subscriptions, reports, entries }: News): void {
    const { host } = this.#channel;
    this.#statsAtHub = stats;
    for (const [sub, status] of subscriptions) this.#followers.get(sub)?.setStatusAtHub(status);
    if (status) {
      this.#statusAtHub = status;
      this.#showStatus();
    }
    for (const tell of [
      ...reports.map((it) => () => host.report(it)),
      ...entries.map((it) => () => host.log(it)),
    ]) {
      try {
        tell();
      } catch (thrown) {
        host.threw(thrown);
      }
    }
  }

  #showStatus(): void {
    const own = this.#channel.host.currentStatus.get();
    const state = this.#membership.isPaused
      ? "paused"
      : this.#hasHadHub
        ? "reconnecting"
        : "connecting";
    const alone = { ...own, state, servers: own.servers.map((server) => ({ ...server, state })) };
    const status =
      own.state === "closed" ? own : { ...(this.#statusAtHub ?? alone), catchUp: own.catchUp };
    if (JSON.stringify(status) !== this.#shown)
      this.#status.set(JSON.parse((this.#shown = JSON.stringify(status))));
  }

  call(name: string, given: object | string): unknown {
    const args = given as Args & { url: string; signer: boolean };
    if (name === "resume") return this.#resume();
    const answer = this.#own.call(name, args);
    const follower = this.#followers.get(args.sub!);
    if (name === "subscribe") {
      const id = answer as number;
      this.#followers.set(
        id,
        new Follower(this.#channel, this.#membership, id, args, this.#isNostr),
      );
    } else if (CHANGES.includes(name)) {
      follower?.change(name, args);
    } else if (name === "consume") {
      follower?.noteConsumer();
    } else if (name === "results") {
      this.#setReadsResults(true);
    } else if (name === "setSigner") {
      this.#membership.change({ signer: args.signer });
    } else if (name === "addRelay" || name === "removeRelay") {
      this.#relays[name === "addRelay" ? "add" : "delete"](
        normalizeWith(this.#channel.module, args.url),
      );
      this.#membership.change({ relays: [...this.#relays].sort() });
    } else if (name === "status") {
      return follower?.status(answer as never) ?? answer;
    } else if (name === "stats") {
      const { reconnects = 0, badFrames = 0, badEvents = 0 } = this.#statsAtHub ?? {};
      return {
        ...(answer as Stats),
        reconnects,
        ...(args.sub === undefined && { badFrames, badEvents }),
      };
    }
    return answer;
  }

  #resume(): void {
    if (this.#membership.closed.aborted) throw new RestitchError("closed", "the client is closed");
    if (this.#membership.isPaused) void this.#setPaused(false);
    else this.#membership.link?.tell("resume");
  }

  #setPaused(isPaused: boolean): Promise<void> {
    if (isPaused !== this.#membership.isPaused) this.#statusAtHub = undefined;
    const left = this.#membership.setPaused(isPaused);
    this.#showStatus();
    return left;
  }

  #setReadsResults(reads: boolean): void {
    this.#readsResults = reads;
    this.#membership.link?.tell("results", reads);
  }

  async request(name: string, given: object | string, signal?: AbortSignal): Promise<unknown> {
    const args = given as Args & { after?: string };
    if (AT_HUB.includes(name) || AT_HUBS_OUTBOX.includes(name))
      return this.#atHub(name, args, signal);
    const follower = this.#followers.get(args.sub!);
    if (name === "status" && follower) {
      return follower.statusChange(args.after!, signal, (after, signal) =>
        this.#own.request(name, { ...args, after }, signal),
      );
    }
    const left = name === "pause" && !this.#membership.closed.aborted && this.#setPaused(true);
    const answered = this.#own.request(name, args, signal);
    // Wrong options leave it open.
    const isRefused = await answered.then(
      () => false,
      (error: RestitchError) => error.code === "invalid-argument",
    );
    if (name === "unsubscribe" && !isRefused) {
      follower?.stop();
      this.#followers.delete(args.sub!);
      if (args.sub === RESULTS) this.#setReadsResults(false);
    }
    await (name === "close" && !isRefused ? this.#membership.close() : left);
    return answered;
  }

  /** Asks each new hub in turn, unless that could repeat a write. */
  async #atHub(name: string, given: object, signal?: AbortSignal): Promise<unknown> {
    const args = name === "call" ? withFixedId(given) : given;
    const request: Request = {
      name,
      args: AT_HUB.includes(name) ? this.#channel.json(withFixedDate(args)) : plain(args),
    };
    const canRepeat = name !== "call" || (args as { name: string }).name === "read";
    for (;;) {
      const link = await this.#membership.reach(signal);
      let isSent = false;
      try {
        if (WRITES.includes(name)) await link.ask("ping", undefined, signal);
        isSent = true;
        return await link.ask("request", request, signal);
      } catch (error) {
        if (!(error instanceof Gone)) throw explainDate(error, args);
        if (isSent && !canRepeat) return this.#findQueued(args, signal);
      }
    }
  }

  /** The outcome of a write whose hub has gone, if that had put it in the outbox. */
  async #findQueued({ options }: WriteArgs, signal?: AbortSignal): Promise<CallResult> {
    const list = options?.outbox && (await this.#atHub("listOutbox", {}, signal));
    const writes = (list as { writes?: { id: string }[] } | undefined)?.writes;
    if (!writes?.some(({ id }) => id === options!.id)) throw outcomeUnknown();
    return { id: options!.id!, queued: true };
  }

  signal(name: DeviceSignal): void {
    const { link } = this.#membership;
    this.#own.signal(name);
    link?.tell("shown", name !== "background" && isVisible());
    link?.tell("signal", name);
  }
}

/** With its id fixed, a write can be found in the outbox. */
function withFixedId(args: WriteArgs): WriteArgs {
  if (!args.options?.outbox || args.options.id != null) return args;
  return { ...args, options: { ...args.options, id: crypto.randomUUID().replaceAll("-", "") } };
}

/** With its date fixed, an event that is signed again has the same id, so a relay keeps it once. */
function withFixedDate(args: { event?: { sig?: unknown; created_at?: unknown } }): object {
  const { event } = args;
  if (typeof event !== "object" || !event || event.sig != null || event.created_at != null)
    return args;
  return { ...args, event: { ...event, created_at: Math.floor(Date.now() / 1000) } };
}

function outcomeUnknown(): RestitchError {
  const message =
    "the tab with the sockets went before the write was answered, so it may have taken effect";
  return new RestitchError("outcome-unknown", message);
}
