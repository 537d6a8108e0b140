// Builds one protocol's wasm into bindings-wasm/ts/generated/<protocol>/.

import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { basename, join } from "node:path";

/** Each is a feature, and an entry. `zstd` is Jetstream with its decoder. */
export const PROTOCOLS = ["nostr", "jetstream", "custom", "zstd"] as const;
export const GENERATED = "bindings-wasm/ts/generated";

const CRATES = ["core", "bridge", "bindings-wasm", "xtask"];
const FEATURES = ["bulk-memory", "reference-types", "nontrapping-float-to-int", "multivalue"];
/** Inlined code is shorter, but compresses worse. Functions with like names have like code, and go side by side. */
const SHRINK = ["-Oz", "--skip-pass=inlining-optimizing", "--reorder-functions-by-name"];
const STRIP = ["--strip-debug", "--strip-producers", "--strip-target-features"];
const STAMP = ".built";

const target = process.env.CARGO_TARGET_DIR ?? "target";

export function run(program: string, ...args: string[]): void {
  // Standard output belongs to whoever runs the build, such as `npm pack`.
  execFileSync(program, args, { stdio: ["ignore", 2, 2] });
}

/** A digest of everything that the wasm is made from. */
export function sourceDigest(): string {
  const sources = CRATES.flatMap((crate) => [
    join(crate, "Cargo.toml"),
    ...fs
      .readdirSync(join(crate, "src"), { recursive: true, encoding: "utf8" })
      .filter((file) => file.endsWith(".rs"))
      .map((file) => join(crate, "src", file)),
  ]);
  const settings = ["Cargo.toml", "Cargo.lock", "environment.yml", ".cargo/config.toml"];
  const hash = createHash("sha256");
  // A build that had another compiler, or no optimiser, is not the same build.
  for (const tool of ["rustc", "wasm-opt"])
    hash.update(spawnSync(tool, ["--version"]).stdout ?? "");
  for (const file of [...sources, ...settings, "xtask/npm/wasm.ts"].sort()) {
    hash.update(file).update(fs.readFileSync(file));
  }
  return hash.digest("hex");
}

function optimise(file: string): void {
  try {
    const features = FEATURES.map((name) => `--enable-${name}`);
    run("wasm-opt", ...SHRINK, ...STRIP, ...features, file, "-o", file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    console.error("wasm-opt (binaryen) is not installed, so the package will be larger.");
  }
}

/** Exports the two halves of wasm-bindgen's start-up, so that its own loaders can be left out. */
function exportStartUp(folder: string): void {
  fs.appendFileSync(
    join(folder, "core.js"),
    "export { __wbg_get_imports as imports, __wbg_finalize_init as start };\n",
  );
  fs.appendFileSync(
    join(folder, "core.d.ts"),
    `export function imports(): WebAssembly.Imports;
export function start(instance: WebAssembly.Instance, module: WebAssembly.Module): void;\n`,
  );
}

function compile(protocol: string, folder: string): void {
  const profile = ["jetstream", "zstd"].includes(protocol) ? "wasm-firehose" : "wasm";
  const compiled = join(target, "wasm32-unknown-unknown", profile, "restitch_wasm.wasm");
  const build = ["--quiet", "--locked", "--package"];
  const wasm = ["--target", "wasm32-unknown-unknown", "--profile", profile];
  run("cargo", "build", ...build, "restitch-wasm", ...wasm, "--features", protocol);
  run("cargo", "run", ...build, "xtask", "--profile", "tool", "--", compiled, folder);
  optimise(join(folder, "core_bg.wasm"));
  exportStartUp(folder);
}

function isBuilt(folder: string, digest: string): boolean {
  const stamp = join(folder, STAMP);
  return fs.existsSync(stamp) && fs.readFileSync(stamp, "utf8") === digest;
}

/** The stamp goes last, so that a copy that is cut short is not taken for a build. */
function copyBuild(from: string, to: string, digest: string): void {
  fs.rmSync(to, { recursive: true, force: true });
  fs.cpSync(from, to, { recursive: true, filter: (file) => basename(file) !== STAMP });
  fs.writeFileSync(join(to, STAMP), digest);
}

/** The newest build is kept in the cache, since each install from git starts in a new clone. */
export function buildWasm(protocol: string, digest: string): void {
  const folder = join(GENERATED, protocol);
  const cached = join(process.env.RESTITCH_CACHE!, "wasm", protocol);
  if (isBuilt(folder, digest)) return;
  if (isBuilt(cached, digest)) {
    copyBuild(cached, folder, digest);
    // Another checkout may have replaced it during the copy.
    if (isBuilt(cached, digest)) return;
  }
  fs.rmSync(join(folder, STAMP), { force: true });
  compile(protocol, folder);
  fs.writeFileSync(join(folder, STAMP), digest);
  copyBuild(folder, cached, digest);
}
