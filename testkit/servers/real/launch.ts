import { spawn } from "node:child_process";
import { once } from "node:events";
import { chown, mkdtemp, rm, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort, type RealServer } from "./real-server.ts";

export interface Program {
  command: string[];
  /** Written into the fresh folder in which the command runs. */
  files: Record<string, string>;
  /** The user and group id that it runs as, and that owns the folder. */
  user?: number;
  /** What ends it at once, for a server that must take its own children along. */
  signal?: "QUIT";
}

const START_TIMEOUT_MS = 60_000;

// Kills the server when standard input closes, so that even a killed test leaves nothing running.
const guard = (signal: string) => `
exec 3<&0
"$@" & server=$!
(read -r _ <&3; kill -s ${signal} $server) >/dev/null 2>&1 & watcher=$!
wait $server
kill $watcher 2>/dev/null
`;

/** Runs a program that keeps its data in its working folder. */
export async function launch(describe: (port: number) => Program): Promise<RealServer> {
  const port = await freePort();
  const program = describe(port);
  const { files, user } = program;
  const dir = await mkdtemp(join(tmpdir(), "restitch-server-"));
  const removeData = () => rm(dir, { recursive: true, force: true });
  for (const [name, text] of Object.entries(files)) await writeFile(join(dir, name), text);
  if (user !== undefined) await chown(dir, user, user);

  let kill = await start(program, dir, port).catch(async (error: unknown) => {
    await removeData();
    throw error;
  });
  return {
    url: `ws://127.0.0.1:${port}`,
    async restart(downMs = 0) {
      await kill();
      await sleep(downMs);
      kill = await start(program, dir, port);
    },
    async stop() {
      await kill();
      await removeData();
    },
  };
}

async function start(program: Program, cwd: string, port: number): Promise<() => Promise<void>> {
  const { command, user, signal = "KILL" } = program;
  // A bare environment keeps the user's own settings, such as NTFY_UPSTREAM_BASE_URL, away.
  const env = { PATH: process.env.PATH, HOME: cwd };
  const child = spawn("sh", ["-c", guard(signal), "sh", ...command], {
    cwd,
    env,
    uid: user,
    gid: user,
  });
  const ended = once(child, "close");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (data) => (output = (output + data).slice(-4000)));
  }
  const kill = async () => {
    child.stdin.destroy();
    await ended;
  };

  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await accepts(port))) {
    if (child.exitCode !== null || Date.now() > deadline) {
      await kill();
      throw new Error(`${command[0]} did not start:\n${output}`);
    }
    await sleep(25);
  }
  return kill;
}

async function accepts(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  try {
    await once(socket, "connect");
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
