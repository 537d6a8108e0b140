// Imports a script that a bundler has copied as it is, and whose default export is written as JSON.

export async function importAsset(url: string): Promise<{ default: unknown }> {
  // A page's policy may allow scripts and no requests, and a service worker may not use `import()`.
  if (!("ServiceWorkerGlobalScope" in globalThis))
    return import(/* webpackIgnore: true */ /* @vite-ignore */ url);
  const script = await (await fetch(url)).text();
  return { default: JSON.parse(script.slice(script.indexOf("["), script.lastIndexOf("]") + 1)) };
}
