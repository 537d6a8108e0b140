import type { CoreModule, NostrStatics } from "../core.ts";
import { fromThrown } from "../errors.ts";

export function normalizeWith(module: CoreModule, url: string | URL): string {
  try {
    return (module.Core as unknown as NostrStatics).normalizeUrl(String(url));
  } catch (thrown) {
    throw fromThrown(thrown);
  }
}
