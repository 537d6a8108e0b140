// Import this before the first `connect`: it finds the wasm memories as they are made.
import { setImmediate as nextTurn } from "node:timers/promises";

export interface Memory {
  /** Live JavaScript objects and array buffers. */
  heap: number;
  /** Wasm memory never shrinks, so this is its peak. */
  wasm: number;
}

const memories: WebAssembly.Memory[] = [];

WebAssembly.instantiate = new Proxy(WebAssembly.instantiate, {
  async apply(target, self, args) {
    const made = await Reflect.apply(target, self, args);
    // Node's HTTP parser is wasm too.
    if (made.exports && "__wbindgen_externrefs" in made.exports) memories.push(made.exports.memory);
    return made;
  },
});

export async function memoryInUse(): Promise<Memory> {
  if (!globalThis.gc) throw new Error("Run Node with --expose-gc.");
  if (memories.length === 0) throw new Error("No wasm memory of restitch was seen.");
  globalThis.gc();
  // Finalizers and the freeing of array buffers come a turn later.
  await nextTurn();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  const wasm = memories.reduce((sum, memory) => sum + memory.buffer.byteLength, 0);
  return { heap: heapUsed + arrayBuffers, wasm };
}
