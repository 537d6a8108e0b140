import type { CoreModule } from "./core.ts";
import { type Embedded, unembed } from "./embedding.ts";
import { messageOf, RestitchError } from "./errors.ts";
import { importPart } from "./import-part.ts";

interface Glue extends CoreModule {
  imports(): WebAssembly.Imports;
  start(instance: WebAssembly.Instance, module: WebAssembly.Module): void;
}

/** Embedded in a script, the wasm needs nothing from a bundler or a server. Workers supply it compiled. */
type Source = () => Promise<{ default: Embedded | WebAssembly.Module }>;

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

/** Returns a function that downloads and starts the wasm, and tries again if it is called after a failure. */
export function loader(glue: Glue, source: Source): () => Promise<CoreModule> {
  let starting: Promise<void> | undefined;
  let hasStarted = false;
  const start = (instance: WebAssembly.Instance, module: WebAssembly.Module): void => {
    glue.start(instance, module);
    hasStarted = true;
  };
  const compile = async (embedded: Embedded): Promise<void> => {
    const module = await WebAssembly.compile(unembed(embedded));
    start(await WebAssembly.instantiate(module, glue.imports()), module);
  };
  return async () => {
    const wasm = hasStarted ? undefined : (await importPart(source)).default;
    if (!wasm || hasStarted) return glue;
    try {
      if (Array.isArray(wasm)) await (starting ??= compile(wasm as Embedded));
      // A Worker's requests may not await each other's promises.
      else start(new WebAssembly.Instance(wasm, glue.imports()), wasm);
    } catch (cause) {
      starting = undefined;
      throw blocked(cause);
    }
    return glue;
  };
}
