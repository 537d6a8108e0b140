// Builds a copy of the core in which an environment variable takes out one guard at a time.

import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join, resolve } from "node:path";

const COPY = "target/guards/tree";
const SOURCES = ["Cargo.toml", "Cargo.lock", "core", "bindings-wasm", "bindings-uniffi", "xtask"];
const CURSOR = "protocol/nostr/cursor.rs";
const INTAKE = "protocol/nostr/intake.rs";

/** Each guard's file, its expression, and what stands there without it. */
const GUARDS: Record<string, [string, string, string]> = {
  origin: [CURSOR, "origin.max(pruned_below)", "pruned_below"],
  prunedBelow: [CURSOR, "origin.max(pruned_below)", "origin"],
  horizon: [CURSOR, "lookback.horizon_seconds + backdating", "backdating"],
  "gift wraps": [CURSOR, "lookback.horizon_seconds + backdating", "lookback.horizon_seconds"],
  "quiet hour": [CURSOR, "horizon.min(now.saturating_sub(QUIET_SECONDS))", "horizon"],
  "quiet bound": [CURSOR, "busy.min(horizon).max(quiet)", "busy.min(horizon)"],
  "lastSeen - 5 s": [CURSOR, "busy.min(horizon)", "horizon"],
  "lastSeen + 1": [CURSOR, "wanted.min(unseen)", "wanted"],
  "future dates": [CURSOR, "created_at.min(relay_now)", "created_at"],
  "relay clock": [CURSOR, "(self.median - stepped).min(0)", "0"],
  "pinned floor": ["resume/holes.rs", "unread.floor.min(floor)", "floor"],
  "70 s rule": [INTAKE, "silence > self.cx.settings.watchdog.sleep_threshold_ms()", "false"],
  "late EOSE": [
    INTAKE,
    "self.handle_page_end(id, hint, doubt)",
    `match self.relay.feeds.find(|feed| !feed.is_live() && self.relay.pages.get(id).is_none()) {
       Some(feed) => self.handle_feed_eose(feed, false),
       None => self.handle_page_end(id, hint, doubt),
     }`,
  ],
  generation: [
    "engine/mod.rs",
    "*self.sockets.get(socket)?",
    "return self.cx.links.find(|_| true)",
  ],
};

function copySources(): void {
  fs.rmSync(COPY, { recursive: true, force: true });
  for (const source of [...SOURCES, "testkit/sim"]) {
    const filter = (path: string): boolean => !/\/(target|node_modules|kotlin|swift)$/.test(path);
    fs.cpSync(source, join(COPY, source), { recursive: true, filter });
  }
  for (const [name, [file, guard, without]] of Object.entries(GUARDS)) {
    const path = join(COPY, "core/src", file);
    const source = fs.readFileSync(path, "utf8");
    if (!source.includes(guard)) throw new Error(`${file} no longer has the guard "${name}".`);
    const switched = `(if crate::is_out("${name}") { ${without} } else { ${guard} })`;
    fs.writeFileSync(path, source.replaceAll(guard, switched));
  }
  fs.appendFileSync(
    join(COPY, "core/src/lib.rs"),
    `fn is_out(guard: &str) -> bool {
       static OUT: std::sync::OnceLock<String> = std::sync::OnceLock::new();
       OUT.get_or_init(|| std::env::var("GUARD").unwrap_or_default()) == guard
     }`,
  );
}

/** The named tests that fail. Generated schedules are left out, so that each guard has its own. */
function failuresWithout(guard: string): string[] {
  const skips = ["--skip", "schedules::", "--skip", "eight_hours_and_memory"];
  const { stdout, stderr } = spawnSync(
    "cargo",
    ["test", "--locked", "--package", "restitch-sim", "--test", "nostr", "--", ...skips],
    {
      cwd: COPY,
      env: { ...process.env, GUARD: guard, CARGO_TARGET_DIR: resolve("target") },
      encoding: "utf8",
      maxBuffer: 1 << 28,
    },
  );
  if (!stdout.includes("test result:")) throw new Error(stderr);
  return [...stdout.matchAll(/^test (\S+) \.\.\. FAILED$/gm)].map((match) => match[1] as string);
}

const chosen = process.argv.slice(2);
const unknown = chosen.find((guard) => !(guard in GUARDS));
if (unknown) throw new Error(`"${unknown}" is not one of: ${Object.keys(GUARDS).join(", ")}.`);
copySources();
if (failuresWithout("").length > 0) throw new Error("Tests fail with every guard in place.");
for (const guard of chosen.length > 0 ? chosen : Object.keys(GUARDS)) {
  const failures = failuresWithout(guard);
  console.log(`${guard.padEnd(16)}${failures.length} fail  ${failures[0] ?? "UNGUARDED"}`);
  if (failures.length === 0) process.exitCode = 1;
}
