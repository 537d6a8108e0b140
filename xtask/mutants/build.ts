// Builds the tests against a copy of the core.

import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import type { Mutant } from "./list.ts";
import { type Body, weave, type Woven } from "./weave.ts";

interface Span {
  file_name: string;
  line_start: number;
  expansion: { span: Span } | null;
}

interface CargoLine {
  executable?: string | null;
  profile?: { test: boolean };
  message?: { level: string; spans: Span[]; rendered: string };
}

const PACKAGES = ["--package", "restitch-core", "--package", "restitch-sim"];
const WORKSPACE = `[workspace]\nresolver = "3"\nmembers = ["core", "testkit/sim"]\n`;
const ALLOWED = "#![allow(warnings, missing_docs, unconditional_panic, arithmetic_overflow)]";

/** A copy of the core and the simulator, with a build folder of its own. */
export class Copy {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
  }

  /** Leaves unchanged files alone, so that cargo does too. */
  write(changes: Map<string, string>): void {
    const manifest = fs.readFileSync("Cargo.toml", "utf8");
    const texts = new Map([
      ...fs
        .globSync(["Cargo.lock", "{core,testkit/sim}/**/*.{rs,toml}"])
        .map((file) => [file, fs.readFileSync(file, "utf8")] as const),
      ["Cargo.toml", WORKSPACE + manifest.slice(manifest.indexOf("[workspace.package]"))],
      ...changes,
    ]);
    for (const file of fs.globSync("{core,testkit}/**/*.rs", { cwd: this.#root })) {
      if (!texts.has(file)) fs.rmSync(join(this.#root, file));
    }
    for (const [file, text] of texts) {
      const path = join(this.#root, file);
      if (fs.existsSync(path) && fs.readFileSync(path, "utf8") === text) continue;
      fs.mkdirSync(dirname(path), { recursive: true });
      fs.writeFileSync(path, text);
    }
  }

  cargo(...args: string[]): { lines: CargoLine[]; failure?: string } {
    const { stdout, stderr, status } = spawnSync("cargo", [...args, "--message-format=json"], {
      cwd: this.#root,
      env: { ...process.env, CARGO_TARGET_DIR: "target", CARGO_PROFILE_DEV_DEBUG: "false" },
      encoding: "utf8",
      maxBuffer: 1 << 30,
    });
    const lines = (stdout.match(/^\{.*/gm) ?? []).map((line) => JSON.parse(line) as CargoLine);
    const errors = lines.filter(({ message }) => message?.level === "error").slice(0, 20);
    const failure = errors.map(({ message }) => message!.rendered).join("") + stderr;
    return { lines, failure: status === 0 ? undefined : failure };
  }

  /** The test programs, or why there are none. */
  buildTests(...options: string[]): string[] | Error {
    const { lines, failure } = this.cargo("test", "--no-run", "--tests", ...PACKAGES, ...options);
    if (failure) return new Error(failure);
    return lines.flatMap((line) => (line.executable && line.profile?.test ? line.executable : []));
  }
}

function ownerOf(span: Span, files: Map<string, Woven>): Mutant[] {
  if (span.expansion) return ownerOf(span.expansion.span, files);
  const owner = files.get(span.file_name)?.owners.get(span.line_start);
  return owner ? [owner] : [];
}

/** Writes the core with every mutant that compiles, and adds the ids of the rest to `unviable`. */
export function weaveViable(copy: Copy, bodies: Map<Mutant, Body>, unviable: Set<number>): void {
  const library = fs.readFileSync("core/src/lib.rs", "utf8").replace("#![deny(missing_docs)]", "");
  const fixed: [string, string][] = [
    ["core/src/lib.rs", `${ALLOWED}\n${library}mod switch;\n`],
    ["core/src/switch.rs", fs.readFileSync("xtask/mutants/switch.rs", "utf8")],
  ];
  for (;;) {
    const viable = [...bodies.keys()].filter(({ id }) => !unviable.has(id));
    const files = new Map<string, Woven>();
    for (const [file, mutants] of Map.groupBy(viable, (it) => it.file)) {
      const byBody = Map.groupBy(mutants, (it) => bodies.get(it)!);
      files.set(file, weave(fs.readFileSync(file, "utf8"), byBody));
    }
    copy.write(new Map([...fixed, ...[...files].map(([file, { text }]) => [file, text] as const)]));
    const { lines, failure } = copy.cargo("check", "--package", "restitch-core");
    if (!failure) return;
    const broken = lines
      .flatMap(({ message }) => (message?.level === "error" ? message.spans : []))
      .flatMap((span) => ownerOf(span, files));
    if (broken.length === 0) throw new Error(failure);
    for (const { id } of broken) unviable.add(id);
  }
}
