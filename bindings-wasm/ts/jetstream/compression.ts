import type { CoreModule } from "../core.ts";
import type { Dial } from "../host/host.ts";

/** Under a symbol, which the options' JSON leaves out. */
export const PARTS: unique symbol = /* @__PURE__ */ Symbol.for("restitch.compression");

/** What `zstd()` from `restitch/zstd` returns. */
export interface Compression {
  /** A build of the core that has the decoder, and the way to download a dictionary. */
  readonly [PARTS]: { load(): Promise<CoreModule>; download: Dial };
}
