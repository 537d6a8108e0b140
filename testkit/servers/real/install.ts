import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { copyFile, mkdir, readlink, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const LOCK_TIMEOUT_MS = 30 * 60_000;

function cacheDir(): string {
  const dir = process.env.RESTITCH_CACHE;
  if (!dir) throw new Error("RESTITCH_CACHE is not set. Run this through ./x.");
  return dir;
}

/** Returns the cache folder `name`, after `install` has filled it once for all processes. */
export async function installOnce(
  name: string,
  install: (dir: string) => Promise<void>,
  cache = cacheDir(),
) {
  const dir = join(cache, name);
  const marker = join(dir, ".installed");
  if (existsSync(marker)) return dir;

  await mkdir(cache, { recursive: true });
  const lock = await acquireLock(dir);
  try {
    if (!existsSync(marker)) {
      console.error(`Installing ${name} into ${cache}. This happens once.`);
      await rm(dir, { recursive: true, force: true });
      await install(dir);
      await writeFile(marker, "");
    }
  } finally {
    await rm(lock);
  }
  return dir;
}

/**
 * A lock is a symlink to its owner's process id, made in one atomic step. A dead owner's lock is
 * passed over, not removed, since two waiters that both removed it could both go on.
 */
async function acquireLock(dir: string): Promise<string> {
  const deadline = Date.now() + LOCK_TIMEOUT_MS;
  for (let generation = 0; ;) {
    const lock = `${dir}.lock${generation}`;
    try {
      await symlink(String(process.pid), lock);
      return lock;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
    const owner = await readlink(lock).catch(() => undefined);
    // An owner that finished between the two checks has released its lock, not abandoned it.
    if (owner && !isAlive(Number(owner)) && (await readlink(lock).catch(() => "")) === owner) {
      generation++;
    } else if (Date.now() > deadline) {
      throw new Error(`Process ${owner} has held ${lock} too long. Remove it if nothing installs.`);
    } else await sleep(100);
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

/** Runs an installer, showing its output only if it fails. */
export async function run(program: string, ...args: string[]): Promise<void> {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (output += data));
  const [code] = await once(child, "close");
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} failed:\n${output.slice(-4000)}`);
}

/** Returns the prefix that holds a package of conda-forge. */
export function condaPackage(name: string, version: string, cache?: string): Promise<string> {
  const install = async (dir: string) => {
    const conda = ["micromamba", "mamba", "conda"].find((c) => !spawnSync(c, ["--version"]).error);
    if (!conda) {
      throw new Error(`${name} comes from conda-forge. Install micromamba, mamba or conda.`);
    }
    const channel = ["--override-channels", "--channel", "conda-forge"];
    await run(conda, "create", "--yes", "--prefix", dir, ...channel, `${name}=${version}`);
  };
  return installOnce(`${name}-${version}`, install, cache);
}

/** A short name for the content of these files. */
export function fingerprint(folder: string, files: string[]): string {
  const hash = createHash("sha256");
  for (const file of files) hash.update(readFileSync(join(folder, file)));
  return hash.digest("hex").slice(0, 12);
}

/** Builds the binary `name` of a locked cargo workspace, again only when one of `sources` changes. */
export async function cargoBinary(name: string, workspace: string, sources: string[] = []) {
  const version = fingerprint(workspace, ["Cargo.toml", "Cargo.lock", ...sources]);
  const dir = await installOnce(`${name}-${version}`, async (dir) => {
    const target = join(cacheDir(), `${name}-target`);
    const paths = ["--manifest-path", join(workspace, "Cargo.toml"), "--target-dir", target];
    await run("cargo", "build", "--locked", "--package", name, "--bin", name, ...paths);
    await mkdir(dir);
    await copyFile(join(target, "debug", name), join(dir, name));
  });
  return join(dir, name);
}
