// A project outside the checkout that names the crate by a git URL.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { waitFor } from "../../../testkit/net/wait-for.ts";
import { signedEvents } from "../../../testkit/servers/nostr/events.ts";
import { startRustNostr } from "../../../testkit/servers/real/rust-nostr.ts";
import { ROOT, TARGET } from "./paths.ts";
import { PATIENCE_MS, startTail } from "./tail.ts";

/** Commits the working tree's Rust. The same code gives the same commit, which cargo has built before. */
function snapshot(repository: string): void {
  const env: NodeJS.ProcessEnv = { PATH: process.env.PATH, GIT_DIR: repository };
  for (const role of ["AUTHOR", "COMMITTER"]) {
    env[`GIT_${role}_NAME`] = "test";
    env[`GIT_${role}_EMAIL`] = "test@example.com";
    env[`GIT_${role}_DATE`] = "2000-01-01T00:00:00Z";
  }
  const git = (...args: string[]) => execFileSync("git", args, { cwd: ROOT, env, stdio: "pipe" });
  git("init", "--bare");
  git("--work-tree=.", "add", "--", "*.rs", "*Cargo.toml", "Cargo.lock", "protocols");
  git("--work-tree=.", "commit", "--message=Snapshot");
}

/** With the checkout's profile, versions and features, cargo reuses every dependency that it has built. */
function writeProject(project: string, repository: string): void {
  const sections = readFileSync(join(ROOT, "Cargo.toml"), "utf8").split(/^(?=\[)/m);
  const profile = sections.filter((section) =>
    /^\[profile\.dev(?!\.package\.restitch)/.test(section),
  );
  const unoptimised = ["restitch", "restitch-bridge", "restitch-core", "restitch-store"].map(
    (name) => `[profile.dev.package.${name}]\nopt-level = 0\n`,
  );
  const manifest = `[package]
name = "outside-tail"
edition = "2024"

[dependencies]
restitch = { git = "${pathToFileURL(repository)}" }
tempfile = "3"
tokio = { version = "1", features = ["io-util", "macros", "rt-multi-thread"] }
`;
  cpSync(join(ROOT, "bindings-rust/examples/tail.rs"), join(project, "src/main.rs"));
  cpSync(join(ROOT, "Cargo.lock"), join(project, "Cargo.lock"));
  writeFileSync(join(project, "Cargo.toml"), [manifest, ...profile, ...unoptimised].join("\n"));
}

test("plain cargo builds it from a git URL, and it reads a real relay across a restart", async (t) => {
  // One path for each checkout, since cargo keeps a copy of every URL that it has seen.
  const checkout = createHash("sha256").update(ROOT).digest("hex").slice(0, 12);
  const folder = join(tmpdir(), `restitch-git-url-${checkout}`);
  const [repository, project] = [join(folder, "restitch.git"), join(folder, "project")];
  const clear = () => rmSync(folder, { recursive: true, force: true });
  clear();
  t.after(clear);
  mkdirSync(project, { recursive: true });
  snapshot(repository);
  writeProject(project, repository);
  execFileSync("cargo", ["build", "--target-dir", TARGET], { cwd: project, stdio: "pipe" });

  const relay = await startRustNostr();
  t.after(() => relay.stop());
  const events = signedEvents(20);
  await relay.publish(events.slice(0, 10));
  const tail = startTail(t, join(TARGET, "debug/outside-tail"), relay.url);
  await waitFor(() => tail.remarks.includes("caught up"), PATIENCE_MS);
  await relay.restart();
  await relay.publish(events.slice(10));
  await waitFor(() => tail.ids.length >= events.length, PATIENCE_MS);
  assert.deepEqual(tail.ids.toSorted(), events.map(({ id }) => id).toSorted());
});
