import { type ChildProcessByStdio, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { parseJson } from "../servers/parse-json.ts";
import type { ConsumerLine } from "./types.ts";

/** One run of a consumer, in any language. */
export class ConsumerProcess {
  readonly lines: ConsumerLine[] = [];
  /** The exit code, signal or spawn error, once all output has been read. */
  ending: number | string | undefined;
  readonly errorOutput: Promise<string>;
  readonly #child: ChildProcessByStdio<Writable, Readable, Readable>;

  constructor(command: string[], config: object, onLine: (line: ConsumerLine) => void) {
    const [program = "", ...args] = command;
    this.#child = spawn(program, [...args, JSON.stringify(config)], { stdio: "pipe" });
    this.errorOutput = text(this.#child.stderr);
    // A consumer that has died is reported through `ending`.
    this.#child.stdin.on("error", () => {});
    this.#child.on("error", (error) => (this.ending = error.message));
    this.#child.on("close", (code, signal) => (this.ending ??= code ?? String(signal)));
    createInterface({ input: this.#child.stdout }).on("line", (output) => {
      const line = parseJson(output) as ConsumerLine | undefined;
      if (!line) return void (this.ending = `the output line ${output}`);
      this.lines.push(line);
      onLine(line);
    });
  }

  get events(): number[] {
    return this.lines.flatMap((line) => (line.type === "event" ? [line.index] : []));
  }

  said(type: ConsumerLine["type"]): boolean {
    return this.lines.some((line) => line.type === type);
  }

  release(): void {
    this.#child.stdin.write("release\n");
  }

  askToClose(): void {
    this.#child.stdin.end();
  }

  kill(): void {
    this.#child.kill("SIGKILL");
  }
}
