// Rewrites a source file so that each function holds all its mutants, and picks one as it runs.

import type { Mutant } from "./list.ts";

/** A function's body, named by the first mutant that replaces all of it. */
export type Body = Mutant;

export interface Woven {
  text: string;
  /** The mutant that each line belongs to, by line number. */
  owners: Map<number, Mutant>;
}

/** The outermost body around each mutant. One in a module's constant has none. */
export function findBodies(mutants: Mutant[]): Map<Mutant, Body> {
  const bodies = mutants.filter((it) => it.returnType !== undefined);
  bodies.sort((a, b) => a.start - b.start);
  return new Map(
    mutants.flatMap((mutant) => {
      const { file, start, end } = mutant;
      const body = bodies.find((it) => it.file === file && it.start <= start && end <= it.end);
      return body ? [[mutant, body] as const] : [];
    }),
  );
}

export function mutate(source: string, mutant: Mutant, from = 0, to = source.length): string {
  const after = source.slice(mutant.end, to);
  // A deleted field or match arm may leave its comma.
  const rest = mutant.replacement === "" ? after.replace(/^\s*,/, "") : after;
  return source.slice(from, mutant.start) + mutant.replacement + rest;
}

/** Each copy of a body that returns `impl Iterator` has a type of its own, until it is boxed. */
function unify(body: Body, code: string): string {
  const trait = /^-> impl (\w*Iterator)\b/.exec(body.returnType!)?.[1];
  return trait ? `Box::new({ ${code}\n}) as Box<dyn ${trait}<Item = _>>` : code;
}

export function weave(source: string, byBody: Map<Body, Mutant[]>): Woven {
  const woven: Woven = { text: "", owners: new Map() };
  let [line, at] = [1, 0];
  const write = (text: string, owner?: Mutant): void => {
    const last = line + text.split("\n").length - 1;
    for (; line < last; line++) if (owner) woven.owners.set(line, owner);
    woven.text += text;
  };
  for (const [body, mutants] of [...byBody].sort(([a], [b]) => a.start - b.start)) {
    write(`${source.slice(at, body.start)}match crate::switch::pick(${body.id}) {\n`);
    write(`0 => { ${unify(body, source.slice(body.start, body.end))}\n}\n`);
    for (const mutant of mutants) {
      const code = unify(body, mutate(source, mutant, body.start, body.end));
      write(`${mutant.id} => { ${code}\n}\n`, mutant);
    }
    write("_ => unreachable!() }");
    at = body.end;
  }
  write(source.slice(at));
  return woven;
}
