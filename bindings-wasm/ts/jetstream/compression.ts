/** Under a symbol, which the options' JSON leaves out. */
export const PARTS: unique symbol = /* @__PURE__ */ Symbol.for("restitch.compression");

/** What `zstd()` from `restitch/zstd` returns. */
export interface Compression {
  readonly [PARTS]: unknown;
}
