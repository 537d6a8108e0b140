import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { eventually, type World } from "./world.ts";

export interface Launch {
  script: URL;
  env?: Record<string, string | undefined>;
  runtime?: string;
}

/** A script in its own process, by default on the runtime that runs the tests. */
export class Program {
  readonly child: ChildProcessWithoutNullStreams;
  stdout = "";
  stderr = "";
  #ending: number | string | undefined;

  constructor(world: World, script: URL | Launch, ...args: string[]) {
    const launch: Launch = script instanceof URL ? { script } : script;
    const env = { ...process.env, ...launch.env };
    const runtime = launch.runtime ?? process.execPath;
    this.child = spawn(runtime, [fileURLToPath(launch.script), ...args], { env });
    this.child.stdout.setEncoding("utf8").on("data", (text) => (this.stdout += text));
    this.child.stderr.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    this.child.on("close", (code, signal) => (this.#ending = code ?? signal!));
    world.defer(() => this.child.kill("SIGKILL"));
  }

  /** The whole lines printed so far. */
  get lines(): string[] {
    return this.stdout.split("\n").slice(0, -1);
  }

  /** The exit code, or the signal that ended it. */
  async ended(): Promise<number | string | undefined> {
    await eventually(() => this.#ending !== undefined);
    return this.#ending;
  }
}
