import { inflateSync } from "fflate/browser";
import type { CoreModule } from "./core.ts";
import { messageOf, RestitchError } from "./errors.ts";

/** Embedded, the wasm needs nothing from a bundler or a server. */
export type Embedded = [bytes: number, deflatedBase64: string];

interface Glue extends CoreModule {
  imports(): WebAssembly.Imports;
  start(instance: WebAssembly.Instance, module: WebAssembly.Module): void;
}

export interface Loader {
  (): Promise<CoreModule>;
  /** For a call that cannot wait. It blocks if the wasm has not started yet. */
  now(): CoreModule;
}

function inflate([size, base64]: Embedded): Uint8Array<ArrayBuffer> {
  const text = atob(base64);
  const deflated = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) deflated[at] = text.charCodeAt(at);
  const out = new Uint8Array(size);
  // Not DecompressionStream, which jsdom and older versions of Bun lack.
  inflateSync(deflated, { out });
  return out;
}

function blocked(cause: unknown): RestitchError {
  const reason = messageOf(cause);
  const advice =
    typeof WebAssembly === "undefined"
      ? "It is turned off in this browser or runtime."
      : /\bCSP\b|Content.Security|unsafe-eval/i.test(reason)
        ? "Add 'wasm-unsafe-eval' to script-src in this page's Content-Security-Policy."
        : "This runtime refused it.";
  const message = `WebAssembly could not start. ${advice} (${reason})`;
  return new RestitchError("wasm-blocked", message, { cause });
}

/** Returns a function that starts the wasm on its first call. Workers supply it compiled. */
export function loader(glue: Glue, wasm: Embedded | WebAssembly.Module): Loader {
  let loading: Promise<CoreModule> | undefined;
  let hasStarted = false;
  const start = (instance: WebAssembly.Instance, module: WebAssembly.Module): CoreModule => {
    if (!hasStarted) glue.start(instance, module);
    hasStarted = true;
    return glue;
  };
  const now = (): CoreModule => {
    if (hasStarted) return glue;
    try {
      const module = Array.isArray(wasm) ? new WebAssembly.Module(inflate(wasm as Embedded)) : wasm;
      return start(new WebAssembly.Instance(module, glue.imports()), module);
    } catch (cause) {
      throw blocked(cause);
    }
  };
  const load = async (): Promise<CoreModule> => {
    const module = await WebAssembly.compile(inflate(wasm as Embedded));
    return start(await WebAssembly.instantiate(module, glue.imports()), module);
  };
  const later = async (): Promise<CoreModule> => {
    // A Worker's requests may not await each other's promises.
    if (hasStarted || !Array.isArray(wasm)) return now();
    return (loading ??= load().catch((cause) => {
      loading = undefined;
      throw blocked(cause);
    }));
  };
  return Object.assign(later, { now });
}
