// Plays scenarios.json against a consumer command.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { FaultProxy } from "../net/fault-proxy.ts";
import { waitFor } from "../net/wait-for.ts";
import { ConsumerProcess } from "./consumer-process.ts";
import { type Source, SOURCES } from "./sources.ts";
import { Tally } from "./tally.ts";
import type { ConsumerConfig, Scenario, Step, Timing } from "./types.ts";

const SET = JSON.parse(readFileSync(new URL("scenarios.json", import.meta.url), "utf8")) as {
  timing: Timing;
  scenarios: Scenario[];
};
const STEP_TIMEOUT_MS = 60_000;
const DEFAULT_CAP = 500;
/** Live events at the end, which show that the stream goes on and give late repeats time to come. */
const CLOSING_STEPS: Step[] = [["publish", 10], ["settle"], ["stop"]];

interface Stage {
  command: string[];
  config: ConsumerConfig;
  source: Source;
  proxy: FaultProxy;
}

class Performance {
  readonly tally = new Tally();
  consumer: ConsumerProcess | undefined;
  readonly #stage: Stage;
  #holdAt = 0;

  constructor(stage: Stage) {
    this.#stage = stage;
  }

  get #running(): ConsumerProcess {
    assert(this.consumer, "the scenario has not started a consumer");
    return this.consumer;
  }

  async #until(condition: () => unknown): Promise<void> {
    await waitFor(() => condition() || this.#running.ending !== undefined, STEP_TIMEOUT_MS);
    assert.equal(this.#running.ending, undefined, "the consumer ended early");
  }

  async #untilEnded(): Promise<void> {
    await waitFor(() => this.#running.ending !== undefined, STEP_TIMEOUT_MS);
  }

  async play(step: Step): Promise<unknown> {
    const { command, config, source, proxy } = this.#stage;
    switch (step[0]) {
      case "start": {
        const [, holdAt] = step;
        this.#holdAt = holdAt ?? 0;
        const record = this.tally.record.bind(this.tally);
        this.consumer = new ConsumerProcess(command, { ...config, holdAt }, record);
        // Only a first run must be listening before anything is published.
        return this.tally.published || this.#until(() => this.#running.said("caughtUp"));
      }
      case "publish":
        await source.publish(this.tally.published, step[1]);
        return (this.tally.published += step[1]);
      case "settle":
        return this.#until(() => this.tally.verdict().lost.length === 0);
      case "outage":
        return proxy.refuse();
      case "recover": {
        await this.#until(() => proxy.counters.refused > 0);
        return proxy.refuse(false);
      }
      case "recoverAndCutAfter": {
        let hasCut = false;
        const isEvent = (text: string) => text.includes(source.eventMark);
        void proxy.cutAfter(step[1], isEvent).then(() => (hasCut = true));
        await this.play(["recover"]);
        return this.#until(() => hasCut);
      }
      case "restart":
        return source.restart();
      case "cut":
        return proxy.cut();
      case "freeze":
        return proxy.freeze();
      case "awaitThrottled":
        return this.#until(() => this.#running.said("throttled"));
      case "release":
        return this.#running.release();
      case "stop":
        this.#running.askToClose();
        await this.#untilEnded();
        return assert.equal(this.#running.ending, 0, "the consumer did not close cleanly");
      case "killWhenHeld":
        await this.#until(() => this.#running.events.length >= this.#holdAt);
        this.#running.kill();
        await this.#untilEnded();
        return this.tally.killed(this.#running.events[this.#holdAt - 1] as number);
    }
  }
}

async function perform(command: string[], scenario: Scenario, source: Source): Promise<void> {
  const proxy = await FaultProxy.start(source.url);
  const directory = mkdtempSync(join(tmpdir(), "restitch-scenario-"));
  const config: ConsumerConfig = {
    ...SET.timing,
    protocol: source.protocol,
    url: proxy.origin + (source.path ?? ""),
    token: source.token,
    description: source.description,
    bufferItems: scenario.bufferItems,
    store: scenario.stored ? join(directory, "store.db") : undefined,
  };
  const performance = new Performance({ command, config, source, proxy });
  try {
    for (const step of [...scenario.steps, ...CLOSING_STEPS]) {
      await performance.play(step).catch(async (cause: unknown) => {
        performance.consumer?.kill();
        const { lost } = performance.tally.verdict();
        const missing = `${lost.length} events missing, first ${lost.slice(0, 5).join(" ")}`;
        const output = await performance.consumer?.errorOutput;
        throw new Error(`Step "${step.join(" ")}" failed with ${missing}\n${output}`, { cause });
      });
    }
    const clean = { lost: [], duplicates: [], invented: [], gaps: [] };
    assert.deepEqual(performance.tally.verdict(), clean);
    if (source.lineOf) {
      const events = performance.consumer?.lines.filter(({ type }) => type === "event");
      const indexes = Array.from({ length: performance.tally.published }, (_, index) => index);
      assert.deepEqual(events, indexes.map(source.lineOf));
    }
  } finally {
    performance.consumer?.kill();
    await Promise.all([proxy.close(), source.close()]);
    rmSync(directory, { recursive: true, force: true });
  }
}

/** Declares one test for each scenario and source whose name, such as `nostr: cap`, matches. */
export function declareScenarios(title: string, command: string[], only: RegExp = /./): void {
  const cases = SET.scenarios
    .flatMap((scenario) => scenario.sources.map((source) => ({ scenario, source })))
    .filter(({ scenario, source }) => only.test(`${source}: ${scenario.name}`));
  assert(cases.length > 0, `No scenario matches ${only}.`);
  describe(title, { concurrency: 3 }, () => {
    for (const { scenario, source } of cases) {
      test(`${source}: ${scenario.name}`, async () =>
        perform(command, scenario, await SOURCES[source](scenario.cap ?? DEFAULT_CAP)));
    }
  });
}
