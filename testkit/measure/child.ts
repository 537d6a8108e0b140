import { spawn, type ChildProcess } from "node:child_process";
import { on } from "node:events";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";

export const RUNTIMES = ["Node", "Bun"] as const;
export type Runtime = (typeof RUNTIMES)[number];

// V8 would otherwise drop 4 MiB of idle code at some point, which hides as much growth.
const NODE_FLAGS = ["--expose-gc", "--no-flush-bytecode"];
const COMMANDS = { Node: [process.execPath, ...NODE_FLAGS], Bun: ["bun"] } as const;
const SILENCE_LIMIT_MS = 300_000;

/** A client in a process of its own, apart from the servers. It ends when this process does. */
export class Child<Message> {
  readonly #process: ChildProcess;
  readonly #inbox: AsyncIterator<Message[]>;
  readonly #exited: Promise<unknown>;
  readonly #name: string;

  constructor(program: URL, job: unknown, runtime: Runtime = "Node") {
    const [command, ...flags] = COMMANDS[runtime];
    const path = fileURLToPath(program);
    this.#name = `${basename(path)} on ${runtime} with ${JSON.stringify(job)}`;
    this.#process = spawn(command, [...flags, path, JSON.stringify(job)], {
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    this.#inbox = on(this.#process, "message", { close: ["close"] });
    this.#exited = new Promise((resolve) => this.#process.once("close", resolve));
  }

  send(message: object): void {
    this.#process.send(message);
  }

  /** Rejects if the child ends or hangs first. */
  async receive(): Promise<Message> {
    const timer = setTimeout(() => this.#process.kill(), SILENCE_LIMIT_MS);
    const { value, done } = await this.#inbox.next().finally(() => clearTimeout(timer));
    if (done) throw new Error(`No answer from ${this.#name}.`);
    return value[0] as Message;
  }

  /** Hands over every message until `stop`. Any other end of the child ends this process too. */
  listen(onMessage: (message: Message) => void): void {
    void this.#inbox.return?.();
    this.#process.on("message", (message) => onMessage(message as Message));
    this.#process.on("close", () => {
      if (!this.#process.killed) throw new Error(`${this.#name} ended early.`);
    });
  }

  async stop(): Promise<void> {
    this.#process.kill();
    await this.#exited;
  }
}

/** Runs a child for its first message. */
export async function runChild<Result>(program: URL, job: unknown, runtime?: Runtime) {
  const child = new Child<Result>(program, job, runtime);
  return child.receive().finally(() => child.stop());
}
