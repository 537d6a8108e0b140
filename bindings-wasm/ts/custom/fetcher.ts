// Requests an event stream with `fetch`, and evens out how the runtimes differ in that.

import { checkFunctions, invalid } from "../errors.ts";
import { isBrowser, isBun } from "../host/runtime.ts";
import { utf8Headers } from "../host/utf8.ts";
import type { DialTarget } from "../types.ts";
import type { CustomOptions } from "./types.ts";

type FetchOptions = Pick<CustomOptions, "fetch" | "withCredentials" | "transport">;

interface Dispatcher {
  dispatch(request: object, handler: unknown): boolean;
}

/** Node and Bun end a request after five silent minutes. How long is too long is the watchdog's to say. */
function withoutTimeouts(): object {
  // Node makes its dispatcher when any part of `fetch` is first used. A test runner's sandbox hides it.
  void globalThis.Headers;
  const all = globalThis as unknown as Record<symbol, Dispatcher | undefined>;
  // The global one, so that the app's proxy and TLS settings still apply.
  const shared = all[Symbol.for("undici.globalDispatcher.1")];
  const dispatcher: Dispatcher | undefined = shared && {
    dispatch: (request, handler) =>
      shared.dispatch({ ...request, bodyTimeout: 0, headersTimeout: 0 }, handler),
  };
  return { timeout: false, dispatcher };
}

/** Whether the runtime goes on taking a body from the network, into memory, while no one reads it. */
export function keepsDownloading(response: Response): boolean {
  if (!isBrowser()) return isBun();
  const isChromium = /Chrome\//.test(globalThis.navigator?.userAgent ?? "");
  return !(isChromium && /no-store/i.test(response.headers.get("cache-control") ?? ""));
}

/** A browser hides why a request failed, and a CORS answer that lacks `Last-Event-ID` fails only resumes. */
function withCorsAdvice(error: unknown, { url, headers }: DialTarget): unknown {
  const isCrossOrigin = isBrowser() && new URL(url).origin !== globalThis.origin;
  if (!isCrossOrigin || !(error instanceof TypeError)) return error;
  const names = Object.keys(headers).filter((name) => name.toLowerCase() !== "accept");
  const wanted = names.length > 0 ? `this origin and ${names.join(", ")}` : "this origin";
  return new Error(`${error.message}; if the server is up, check that its CORS allows ${wanted}`);
}

/** One client's requests. */
export class Fetcher {
  readonly #options: FetchOptions;
  /** Once that is known, no URL need be asked twice. */
  #hidesRedirects = false;

  constructor(options: FetchOptions) {
    checkFunctions({ fetch: options.fetch });
    if (typeof (options.withCredentials ?? false) !== "boolean") {
      throw invalid("withCredentials", "must be true or false");
    }
    this.#options = options;
  }

  checkHasFetch(): void {
    if (this.#options.fetch) return;
    if (!globalThis.fetch) throw invalid("fetch", "is required, as this runtime has none");
    // The app may have a transport so that nothing goes by the usual route.
    if (this.#options.transport) {
      throw invalid("transport", "makes only WebSockets; for an event stream, pass `fetch`");
    }
  }

  async get(target: DialTarget, signal: AbortSignal): Promise<Response> {
    if (!this.#hidesRedirects) {
      const response = await this.#request(target, signal, "manual");
      if (response.type !== "opaqueredirect") return response;
      this.#hidesRedirects = true;
    }
    return this.#request(target, signal, "follow");
  }

  async #request(
    target: DialTarget,
    signal: AbortSignal,
    redirect: RequestRedirect,
  ): Promise<Response> {
    const { fetch: own, withCredentials } = this.#options;
    const init: RequestInit = {
      headers: utf8Headers(target.headers),
      signal,
      redirect,
      // A cache could answer with an old stream, and makes a second request for a URL wait for the first.
      cache: "no-store",
      ...(withCredentials && { credentials: "include" }),
      // A dispatcher of ours could displace the app's.
      ...(!own && withoutTimeouts()),
    };
    let response: Partial<Response> | undefined;
    try {
      response = await (own ?? fetch)(target.url, init);
    } catch (error) {
      throw withCorsAdvice(error, target);
    }
    if (!response?.headers || (response.body && !response.body.getReader)) {
      throw new Error("`fetch` must resolve with a Response whose body is a ReadableStream");
    }
    return response as Response;
  }
}
