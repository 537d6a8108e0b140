// Loads a part of the package that is kept out of an app's first chunk.

import { messageOf, RestitchError } from "./errors.ts";

let retries = 0;

/** Chromium remembers a failed import for good, so the same file is asked for under a new URL. */
function importAnew<Part>(failure: unknown): Promise<Part> {
  const url = /dynamically imported module: (https?:\S+)/.exec(messageOf(failure))?.[1];
  if (!url) throw failure;
  const fresh = `${url}${url.includes("?") ? "&" : "?"}retry=${++retries}`;
  return import(/* webpackIgnore: true */ /* @vite-ignore */ fresh);
}

export async function importPart<Part>(load: () => Promise<Part>): Promise<Part> {
  try {
    return await load().catch(importAnew<Part>);
  } catch (cause) {
    const message = `a part of restitch could not be downloaded; connect again to retry (${messageOf(cause)})`;
    throw new RestitchError("load-failed", message, { cause });
  }
}
