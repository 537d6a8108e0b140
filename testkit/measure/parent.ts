// The measured process's side of `Child`. Import it before any client.
import "./loopback.ts";
import { on } from "node:events";

const inbox = on(process, "message");
process.on("disconnect", () => process.exit());

export const send = (message: unknown): void => void process.send?.(message);

export async function receive<T>(): Promise<T> {
  const { value } = await inbox.next();
  return value[0] as T;
}

export const job = <T>() => JSON.parse(process.argv[2] ?? "null") as T;

/** Starts counting the CPU time of all this process's threads, in microseconds. */
export function cpuClock(): () => number {
  const started = process.cpuUsage();
  return () => {
    const { user, system } = process.cpuUsage(started);
    return user + system;
  };
}
