import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { condaPackage } from "./install.ts";

const VERSION = "1.26.3";
/** The `go` line of testkit/khatru/go.mod. */
const OLDEST = "go1.24.1";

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
