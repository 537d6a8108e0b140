import { execFileSync, spawnSync } from "node:child_process";
import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { installOnce, run } from "./install.ts";

export const hasApt = !spawnSync("apt-get", ["--version"]).error;

/** The package, and the libraries that it needs and this machine lacks. */
function withLibraries(name: string): string[] {
  const simulate = ["install", "--simulate", "--no-install-recommends", name];
  const plan = execFileSync("apt-get", simulate, { encoding: "utf8" });
  return [name, ...[...plan.matchAll(/^Inst (lib\S+)/gm)].map((match) => match[1]!)];
}

/** Returns a folder with a Debian package's files. Installing it would start its service. */
export function debianPackage(name: string, cache?: string): Promise<string> {
  const install = async (dir: string) => {
    const downloads = join(dir, "downloads");
    await mkdir(downloads, { recursive: true });
    const download = async () =>
      run("env", "-C", downloads, "apt-get", "download", ...withLibraries(name));
    // A fresh machine's lists are missing or stale.
    await download().catch(() => run("apt-get", "update").then(download));
    for (const file of await readdir(downloads))
      await run("dpkg-deb", "--extract", join(downloads, file), dir);
    await rm(downloads, { recursive: true });
  };
  return installOnce(`debian-${name}`, install, cache);
}
