// Import this before the first `connect`. It needs no `--expose-gc`, so that it works on Bun too.

import assert from "node:assert/strict";

let memory: WebAssembly.Memory | undefined;

WebAssembly.instantiate = new Proxy(WebAssembly.instantiate, {
  async apply(target, self, args) {
    const made = await Reflect.apply(target, self, args);
    // Node's HTTP parser is wasm too.
    if (made.exports && "core_responded" in made.exports) memory = made.exports.memory;
    return made;
  },
});

/** Wasm memory never shrinks, so this is its peak. */
export function wasmBytes(): number {
  assert.ok(memory, "the custom protocol's wasm was not seen");
  return memory.buffer.byteLength;
}
