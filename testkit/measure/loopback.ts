// Importing this makes the process refuse to dial anything but 127.0.0.1. Several peers default to
// public hosts, and a benchmark must never reach those.

export function requireLoopback(url: string | URL): void {
  if (new URL(url).hostname === "127.0.0.1") return;
  // A peer would swallow a throw and dial again.
  console.error(`Benchmarks dial only 127.0.0.1, not ${url}.`);
  process.exit(1);
}

globalThis.WebSocket = new Proxy(WebSocket, {
  construct(target, args: [string | URL], newTarget) {
    requireLoopback(args[0]);
    return Reflect.construct(target, args, newTarget === WebSocket ? target : newTarget);
  },
});

globalThis.fetch = new Proxy(fetch, {
  apply(target, self, args: [string | URL | Request]) {
    requireLoopback(args[0] instanceof Request ? args[0].url : args[0]);
    return Reflect.apply(target, self, args);
  },
});
