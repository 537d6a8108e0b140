import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import { until } from "./harness.ts";

/** A child process and the lines that it has printed. It is killed when the test ends. */
export function startProgram(t: TestContext, file: URL, args: string[], prefix: string[] = []) {
  const [command, ...rest] = [...prefix, process.execPath, fileURLToPath(file), ...args];
  const child = spawn(command as string, rest, { stdio: ["ignore", "pipe", "pipe"] });
  const lines: string[] = [];
  const errorLines: string[] = [];
  createInterface({ input: child.stdout }).on("line", (line) => lines.push(line));
  createInterface({ input: child.stderr }).on("line", (line) => errorLines.push(line));
  /** The exit code, or the name of the signal. */
  const ended = once(child, "close").then(([code, signal]) => (code ?? signal) as number | string);
  t.after(() => void child.kill("SIGKILL"));

  return {
    lines,
    errorLines,
    ended,
    async printed(pattern: RegExp): Promise<void> {
      await until(() => [...lines, ...errorLines].some((line) => pattern.test(line))).catch(() => {
        throw new Error(`It never printed ${pattern}. Its errors:\n${errorLines.join("\n")}`);
      });
    },
    signal: (name: "SIGSTOP" | "SIGCONT") => void child.kill(name),
    stop(signal: "SIGTERM" | "SIGKILL"): Promise<number | string> {
      child.kill(signal);
      return ended;
    },
  };
}
