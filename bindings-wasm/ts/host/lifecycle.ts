import type { DeviceSignal } from "../types.ts";

/** Passes on what a page or worker knows about its network and visibility. Returns the way to stop. */
export function watchDevice(signal: (name: DeviceSignal) => void): () => void {
  const page = globalThis.document as Document | undefined;
  const connection = (globalThis.navigator as { connection?: EventTarget } | undefined)?.connection;
  const network = (): void => signal(globalThis.navigator?.onLine === false ? "offline" : "online");
  const watched: [Partial<EventTarget> | undefined, string, () => void][] = [
    [globalThis, "online", network],
    [globalThis, "offline", network],
    [connection, "change", network],
    [page, "visibilitychange", () => signal(page?.hidden ? "background" : "foreground")],
    [page, "freeze", () => signal("background")],
    [page, "resume", () => signal("foreground")],
    [globalThis, "pagehide", () => signal("background")],
    [globalThis, "pageshow", () => signal("foreground")],
  ];
  for (const [target, type, listener] of watched) target?.addEventListener?.(type, listener);
  if (globalThis.navigator?.onLine === false) network();
  return () => {
    for (const [target, type, listener] of watched) target?.removeEventListener?.(type, listener);
  };
}
