import { spawnSync } from "node:child_process";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { condaPackage, fingerprint, installOnce, run } from "./install.ts";

const VERSION = "1.26.3";
/** The `go` line of testkit/centrifuge/go.mod. */
const OLDEST = "go1.26.0";

/** The root of the Go on PATH, if it is new enough. */
function rootOnPath(): string | undefined {
  const { status, stdout } = spawnSync("go", ["env", "GOVERSION", "GOROOT"], { encoding: "utf8" });
  if (status !== 0) return undefined;
  const [version = "", root] = stdout.split("\n");
  return version.localeCompare(OLDEST, "en", { numeric: true }) >= 0 ? root : undefined;
}

/** Returns the folder that holds `go` and `gofmt`. */
export async function installGo(): Promise<string> {
  // The package with cgo would bring a second C compiler, and Rust has needed one already.
  return join(rootOnPath() ?? (await condaPackage("go-nocgo", VERSION)), "bin");
}

/** Builds the module `testkit/<name>` with these variables set, again only when it changes. */
export async function goBinary(name: string, variables: string[]): Promise<string> {
  const module = fileURLToPath(new URL(`../../${name}`, import.meta.url));
  const version = fingerprint(module, ["go.mod", "go.sum", "main.go"]);
  const dir = await installOnce(`${name}-${version}`, async (dir) => {
    const go = join(await installGo(), "go");
    await mkdir(dir);
    const output = ["-o", join(dir, name)];
    await run("env", ...variables, go, "build", "-C", module, "-buildvcs=false", ...output);
  });
  return join(dir, name);
}
