// Reads the names out of each language's API snapshot.
import { read } from "./pages.ts";

/** Each type's members, inherited ones too, spelled in lower case without separators. */
export type Names = Map<string, Set<string>>;

interface Declaration {
  type: string;
  parents?: string[];
  members?: string[];
}

export const spelling = (name: string): string => name.toLowerCase().replace(/[-_]/g, "");

const all = (text: string, pattern: RegExp): string[] =>
  [...text.matchAll(pattern)].map((match) => match[1]!);

function collect(declarations: Declaration[]): Names {
  const byType = Map.groupBy(declarations, ({ type }) => type);
  const membersOf = (type: string): string[] =>
    (byType.get(type) ?? []).flatMap(({ parents = [], members = [] }) => [
      ...members.map(spelling),
      ...parents.filter((parent) => parent !== type).flatMap(membersOf),
    ]);
  return new Map([...byType.keys()].map((type) => [type, new Set(membersOf(type))]));
}

export function javascriptNames(): Names {
  // The React hooks come last, and have no counterpart.
  const [shared] = read("bindings-wasm/test/docs/public-api.txt").split('"restitch/react"');
  const blocks = shared!.split("\n\n");
  return collect(
    blocks.flatMap((block) => {
      const [, kind, type] = /^ {2}(class|interface|type) (\w+)/.exec(block) ?? [];
      if (!type) return [];
      const member = kind === "type" ? /[=|]\s+"([\w-]+)"/g : /^ {4}(?:readonly )?(\w+)[?(:<]/gm;
      const members = all(block, member).filter((name) => name !== "constructor");
      return { type, parents: all(block, /(?<!<\w+) extends (?:Omit<)?(\w+).*\{/g), members };
    }),
  );
}

const SWIFT_PLUMBING = /^(rawValue|description|errorDescription|makeAsyncIterator|fake\w*)$/;

export function swiftNames(): Names {
  const lines = read("bindings-uniffi/swift/api.txt").trim().split("\n");
  return collect(
    lines.map((line) => {
      const inner = /(?:class|struct|enum|protocol|typealias) (\w+)[^[]*(?:\[(.*)\])?/.exec(line);
      if (inner && !line.includes("func ")) {
        return { type: inner[1]!, parents: inner[2]?.split(", ") };
      }
      const members = all(line, / (?:case|let|var|func) (\w+)/g);
      const type = /(\w+):/.exec(line)![1]!;
      return {
        type,
        members: members.filter(
          (name) => !SWIFT_PLUMBING.test(name) && !line.includes("encode(to"),
        ),
      };
    }),
  );
}

const KOTLIN_PLUMBING =
  /^(component\d+|copy|equals|hashCode|toString|serializer|Companion|getEntries|valueOf|values|constructor|getText)$/;

export function kotlinNames(): Names {
  const blocks = read("bindings-uniffi/kotlin/restitch.api").trim().split("\n\n");
  return collect(
    blocks.flatMap((block) => {
      const [header = "", ...lines] = block.split("\n");
      const [type, ...parents] = all(
        header.replace("$Companion", ""),
        /dev\/restitch\S*[/$](\w+)/g,
      );
      if (/serializer|DefaultImpls|Kt$/.test(type!)) return [];
      const own = lines.filter((line) => !line.includes(" synthetic ")).join("\n");
      const members = all(own, / (?:fun|field) (\w+)/g)
        .filter((name) => !KOTLIN_PLUMBING.test(name))
        .map((name) => name.replace(/^get(?=[A-Z])/, ""))
        .filter((name, _, names) => !(name.startsWith("set") && names.includes(name.slice(3))));
      return { type: type!, parents, members };
    }),
  );
}
