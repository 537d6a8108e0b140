// What a server runtime has and a page lacks, reached in a way that no bundler tries to resolve.

interface Process {
  env?: Record<string, string | undefined>;
  getBuiltinModule?(name: string): unknown;
}

const currentProcess = () => (globalThis as { process?: Process }).process;

export const isBun = (): boolean => "Bun" in globalThis;

/** A page or a Web Worker. */
export const isBrowser = (): boolean => "document" in globalThis || "importScripts" in globalThis;

export const environment = () => currentProcess()?.env ?? {};

export function builtin<Module>(name: string): Module | undefined {
  return currentProcess()?.getBuiltinModule?.(`node:${name}`) as Module | undefined;
}

/** Listens to one of Node's diagnostics channels for good. It does nothing in a page. */
export function onDiagnostic<Message>(name: string, listener: (message: Message) => unknown): void {
  type Diagnostics = { subscribe(name: string, listener: (message: Message) => unknown): void };
  builtin<Diagnostics>("diagnostics_channel")?.subscribe(name, listener);
}
