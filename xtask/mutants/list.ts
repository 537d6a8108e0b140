// The mutants that cargo-mutants proposes for the core.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

interface Place {
  line: number;
  column: number;
}

interface Listed {
  name: string;
  file: string;
  genre: string;
  replacement: string;
  span: { start: Place; end: Place };
  function: { return_type: string } | null;
}

export interface Mutant {
  /** From 1. */
  id: number;
  name: string;
  /** The name with its line's text in place of its position, so that it outlasts edits. */
  key: string;
  file: string;
  start: number;
  end: number;
  replacement: string;
  /** Set for a mutant that replaces a whole body. */
  returnType?: string;
}

export function listMutants(): Mutant[] {
  const command = ["mutants", "--package", "restitch-core", "--list", "--json"];
  const json = execFileSync("cargo", command, { encoding: "utf8", maxBuffer: 1 << 28 });
  const listed = JSON.parse(json) as Listed[];
  const files = new Set(listed.map(({ file }) => file));
  const sources = new Map([...files].map((file) => [file, readFileSync(file, "utf8").split("\n")]));
  return listed.map(({ name, file, genre, span, replacement, ...rest }, index) => {
    const lines = sources.get(file)!;
    const offset = ({ line, column }: Place): number =>
      lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, column - 1);
    const isBody = genre === "FnValue";
    const what = name.replace(/^core\/src\/([^:]+):\d+:\d+:/, "$1:");
    return {
      id: index + 1,
      name,
      key: isBody ? what : `${what}: ${lines[span.start.line - 1]!.trim()}`,
      file,
      start: offset(span.start),
      end: offset(span.end),
      replacement,
      returnType: isBody ? rest.function!.return_type : undefined,
    };
  });
}
