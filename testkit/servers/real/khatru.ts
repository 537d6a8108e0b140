import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { installGo } from "./go.ts";
import { fingerprint, installOnce, run } from "./install.ts";
import { launch } from "./launch.ts";
import { asRelay, type RealRelay } from "./real-relay.ts";

export const KHATRU_STORES = ["sqlite", "badger"] as const;

export type KhatruStore = (typeof KHATRU_STORES)[number];

const MODULE = fileURLToPath(new URL("../../khatru", import.meta.url));

// SQLite needs cgo, which the Go from conda-forge leaves off and has no compiler for.
const WITH_CGO = ["CGO_ENABLED=1", `CC=${process.env.CC ?? "cc"}`];

export async function installKhatru(): Promise<string> {
  const name = `khatru-${fingerprint(MODULE, ["go.mod", "go.sum", "main.go"])}`;
  const dir = await installOnce(name, async (dir) => {
    const go = join(await installGo(), "go");
    await mkdir(dir);
    const output = ["-o", join(dir, "khatru")];
    await run("env", ...WITH_CGO, go, "build", "-C", MODULE, "-buildvcs=false", ...output);
  });
  return join(dir, "khatru");
}

/** khatru on one of eventstore's stores, both at their defaults. */
export async function startKhatru(store: KhatruStore): Promise<RealRelay> {
  const binary = await installKhatru();
  const server = await launch((port) => ({
    command: [binary, `-port=${port}`, `-store=${store}`],
    files: {},
  }));
  // khatru stores a batch all at once, and SQLite's writers then wait seconds for each other.
  return store === "sqlite" ? asRelay(server, 1) : asRelay(server);
}
