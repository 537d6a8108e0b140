// One client on one real server through one fault. The tests and the benchmark both run this.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { FaultProxy } from "../net/fault-proxy.ts";
import { ConsumerProcess } from "../scenarios/consumer-process.ts";
import type { ConsumerLine } from "../scenarios/types.ts";
import type { Preset, PresetServer } from "../servers/presets/preset-server.ts";
import { startServer } from "../servers/presets/start.ts";
import type { Fault } from "./faults.ts";
import type { Job } from "./follower.ts";
import { type Breaches, judge, NO_BREACHES } from "./judge.ts";
import { Producer } from "./producer.ts";

export const RESTITCH = new URL("restitch-follower.ts", import.meta.url);

/** How long after a fault begins events must flow again. */
export const PATIENCE_MS = 75_000;
/** Many clients start at once, on few cores. */
const START_TIMEOUT_MS = 120_000;
const EVENTS_BEFORE = 10;
/** These show that the stream goes on, and give a late repeat or gap time to come. */
const EVENTS_AFTER = 20;
const DRAIN_TIMEOUT_MS = 10_000;
const POLL_MS = 50;

export interface Plan {
  preset: Preset;
  fault: Fault;
  /** A program that uses follower.ts. */
  follower: URL;
  topics?: readonly string[];
}

export interface Outcome {
  /** From the fault's start until an event came that was published after it. Absent if none did. */
  flowsAfterMs: number | undefined;
  breaches: Breaches;
  /** Events that never came, with a gap or without. */
  missing: number;
  /** The reason of each gap. */
  gaps: string[];
  /** What the client wrote to standard error. */
  log: string;
}

export const passes = ({ flowsAfterMs, breaches }: Outcome): boolean =>
  flowsAfterMs !== undefined && Object.values(breaches).every((list) => list.length === 0);

class Trial {
  readonly #plan: Plan;
  readonly #job: Job;
  readonly #server: PresetServer;
  readonly #proxy: FaultProxy;
  readonly #producer: Producer;
  readonly #runs: ConsumerProcess[] = [];
  /** The highest event that came on each topic. */
  readonly #newest = new Map<string | undefined, number>();

  constructor(plan: Plan, server: PresetServer, proxy: FaultProxy, folder: string) {
    const { preset, fault, topics = ["tick"] } = plan;
    const stateFile = fault.stored ? join(folder, "state") : undefined;
    this.#plan = plan;
    this.#job = { preset, topics, stateFile, origin: proxy.origin };
    this.#server = server;
    this.#proxy = proxy;
    this.#producer = new Producer(server, topics);
  }

  async play(): Promise<Outcome> {
    const producer = this.#producer;
    await this.#warmUp();

    const began = performance.now();
    await this.#plan.fault.play({
      proxy: this.#proxy,
      producer,
      killClient: () => this.#killClient(),
      startClient: () => this.#startClient(),
    });
    // The event with this number may be on its way already.
    const firstAfter = producer.published + 1;
    const flows = await this.#until(() => this.#hasReached(firstAfter), began + PATIENCE_MS);
    const flowsAfterMs = flows ? performance.now() - began : undefined;

    if (flows) await producer.more(EVENTS_AFTER);
    await producer.stop();
    const last = producer.published - this.#job.topics.length;
    if (flows)
      await this.#until(() => this.#hasReached(last), performance.now() + DRAIN_TIMEOUT_MS);
    await this.#killClient();
    return { flowsAfterMs, ...this.#findings(), log: await this.#log() };
  }

  async close(): Promise<void> {
    await this.#killClient();
    await this.#producer.stop();
  }

  async #warmUp(): Promise<void> {
    const deadline = performance.now() + START_TIMEOUT_MS;
    const isListening = async () => {
      const counts = await Promise.all(this.#job.topics.map((t) => this.#server.listeners(t)));
      return !counts.includes(0);
    };
    this.#startClient();
    if (await this.#until(isListening, deadline)) {
      this.#producer.start();
      if (await this.#until(() => this.#hasReached(EVENTS_BEFORE), deadline)) return;
    }
    await this.#killClient();
    throw new Error(
      `The ${this.#job.preset} client failed before any fault.\n${await this.#log()}`,
    );
  }

  #startClient(): void {
    const command = [process.execPath, "--no-warnings", fileURLToPath(this.#plan.follower)];
    const record = (line: ConsumerLine) => {
      if (line.type !== "event") return;
      this.#newest.set(line.topic, Math.max(line.index, this.#newest.get(line.topic) ?? 0));
    };
    this.#runs.push(new ConsumerProcess(command, this.#job, record));
  }

  async #killClient(): Promise<void> {
    this.#runs.at(-1)?.kill();
    await this.#until(() => false, performance.now() + DRAIN_TIMEOUT_MS);
  }

  /** Waits for `condition`, but not past the deadline or the client's end. Returns whether it holds. */
  async #until(condition: () => boolean | Promise<boolean>, deadline: number): Promise<boolean> {
    while (performance.now() <= deadline) {
      if (await condition()) return true;
      if (this.#runs.at(-1)?.ending !== undefined) break;
      await sleep(POLL_MS);
    }
    return false;
  }

  #hasReached(n: number): boolean {
    return this.#job.topics.every((topic) => (this.#newest.get(topic) ?? -1) >= n);
  }

  async #log(): Promise<string> {
    return (await Promise.all(this.#runs.map((run) => run.errorOutput))).join("");
  }

  #findings(): Pick<Outcome, "breaches" | "missing" | "gaps"> {
    const { published: count, forgottenBelow } = this.#producer;
    const all = Array.from({ length: count }, (_, n) => n);
    const breaches = structuredClone(NO_BREACHES);
    for (const topic of this.#job.topics) {
      const published = all.filter((n) => this.#producer.topicOf(n) === topic);
      const isOnTopic = (line: ConsumerLine) => "topic" in line && line.topic === topic;
      const runs = this.#runs.map(({ lines }) => lines.filter(isOnTopic));
      for (const [kind, found] of Object.entries(judge({ published, forgottenBelow, runs }))) {
        (breaches[kind as keyof Breaches] as unknown[]).push(...found);
      }
    }
    const seen = new Set(this.#runs.flatMap((run) => run.events));
    const lines = this.#runs.flatMap((run) => run.lines);
    return {
      breaches,
      missing: all.filter((n) => !seen.has(n)).length,
      gaps: lines.flatMap((line) => (line.type === "gap" ? [line.reason] : [])),
    };
  }
}

export async function runTrial(plan: Plan): Promise<Outcome> {
  const server = await startServer(plan.preset);
  const proxy = await FaultProxy.start(server.url);
  const folder = mkdtempSync(join(tmpdir(), "restitch-trial-"));
  const trial = new Trial(plan, server, proxy, folder);
  try {
    return await trial.play();
  } finally {
    await trial.close().finally(() => Promise.all([proxy.close(), server.stop()]));
    rmSync(folder, { recursive: true, force: true });
  }
}
