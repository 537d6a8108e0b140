import { goBinary } from "./go.ts";
import { launch } from "./launch.ts";
import { asRelay, type RealRelay } from "./real-relay.ts";

export const KHATRU_STORES = ["sqlite", "badger"] as const;

export type KhatruStore = (typeof KHATRU_STORES)[number];

// SQLite needs cgo, which the Go from conda-forge leaves off and has no compiler for.
const WITH_CGO = ["CGO_ENABLED=1", `CC=${process.env.CC ?? "cc"}`];

export const installKhatru = (): Promise<string> => goBinary("khatru", WITH_CGO);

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
