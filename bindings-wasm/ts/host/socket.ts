import type { Core } from "../core.ts";
import { messageOf } from "../errors.ts";
import type { DialTarget, WebSocketLike } from "../types.ts";
import type { SocketOptions } from "./create-socket.ts";
import type { Connection } from "./host.ts";
import { Inbound, type Message } from "./inbound.ts";
import { createWatchedSocket, type Handshake } from "./node-handshake.ts";
import { Refusal } from "./refusal.ts";
import { isBun } from "./runtime.ts";
import { toUtf8 } from "./utf8.ts";

const OPEN = 1;
export const NO_CLOSE_FRAME = 1006;
/** How long a close handshake may keep a socket, where it can be cut short. */
const CLOSE_GRACE_MS = 1000;
/** How long the body of a refusal may take. Its status and headers matter more. */
const BODY_WAIT_MS = 1000;

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- each event has its own shape
type Listener = (...values: any[]) => void;

/** What `ws`, Bun or a hand-made socket may have beside the standard. */
interface Extras {
  binaryType?: string;
  addEventListener?(type: string, listener: Listener): void;
  removeEventListener?(type: string, listener: Listener): void;
  on?(type: string, listener: Listener): void;
  off?(type: string, listener: Listener): void;
  ping?(): void;
  pause?(): void;
  resume?(): void;
  terminate?(): void;
}

interface RefusedUpgrade {
  statusCode: number;
  rawHeaders?: string[];
  on(type: string, listener: Listener): void;
}

/** Stands between one socket's messages and the core. */
export interface Translator {
  receive(message: Message): void;
  /** Passes on any messages that it holds. */
  flush?(): void;
  /** Drops them, since the socket has closed. */
  stop?(): void;
  /** Nothing if the frame cannot be sent, which the core has then been told. */
  encode(text: string): Message | undefined;
}

/** When every address of a name fails, Node's error has a code and no message. */
export function reasonOf(error: unknown): string {
  return messageOf(error) || String((error as { code?: unknown }).code ?? "");
}

function untranslated(core: Core, id: number): Translator {
  return {
    receive: (message) =>
      typeof message === "string" ? core.text(id, toUtf8(message)) : core.binary(id, message),
    encode: (text) => text,
  };
}

/** One dial, passing what happens on to the core until it is closed. */
export class Socket implements Connection {
  readonly #socket: WebSocketLike & Extras;
  readonly #handshake: Handshake;
  readonly #leaveOpen: boolean;
  readonly #translator: Translator;
  readonly #detachers: (() => void)[] = [];
  #paused = false;

  constructor(
    core: Core,
    id: number,
    target: DialTarget,
    options: SocketOptions,
    translator: Translator = untranslated(core, id),
  ) {
    const dialling = new AbortController();
    const [created, handshake] = createWatchedSocket(options, target, dialling.signal);
    const socket: WebSocketLike & Extras = (this.#socket = created);
    this.#handshake = handshake;
    this.#detachers.push(() => dialling.abort());
    this.#leaveOpen = options.leaveOpen ?? false;
    this.#translator = translator;
    // A Blob can only be read later. But a socket that stays the app's may have listeners that expect one.
    if (!this.#leaveOpen && socket.binaryType !== "nodebuffer") {
      Reflect.set(socket, "binaryType", "arraybuffer");
    }
    const closed = (code: number, reason: string, refusal?: Refusal): void => {
      translator.flush?.();
      core.closed(id, code, reason, refusal?.status, refusal?.headerLines);
    };
    const inbound = new Inbound(translator.receive, (error) =>
      closed(NO_CLOSE_FRAME, reasonOf(error)),
    );
    this.#detachers.push(
      () => inbound.stop(),
      () => translator.stop?.(),
    );
    const failed = (reason: string, refusal?: Refusal): void =>
      inbound.afterMessages(() => closed(NO_CLOSE_FRAME, reason, refusal));
    const refused = (refusal: Refusal): void => failed(refusal.body, refusal);
    const opened = (): void => core.opened(id, !!(socket.pause && socket.resume), !!socket.ping);

    this.#listen("open", opened);
    this.#listen("message", ({ data }) => inbound.add(data));
    this.#listen("close", (event) =>
      inbound.afterMessages(() =>
        closed(event?.code ?? NO_CLOSE_FRAME, String(event?.reason ?? "")),
      ),
    );
    // Some sockets send no close after an error.
    this.#listen("error", (event) => {
      if (handshake.refusal) refused(handshake.refusal);
      else failed(reasonOf(handshake.error ?? event?.error ?? event?.message ?? ""));
    });
    for (const type of socket.ping ? ["ping", "pong"] : []) {
      if (socket.on) this.#listenOnEmitter(type, () => core.heartbeat(id));
      else this.#listen(type, () => core.heartbeat(id));
    }
    if (socket.on && !isBun()) {
      this.#listenOnEmitter("unexpected-response", (_request, response: RefusedUpgrade) =>
        this.#readRefusal(response, refused),
      );
    }
    if (socket.readyState === OPEN) opened();
    else if ((socket.readyState ?? 0) > OPEN) {
      failed("the transport is closed. In a page, check the Content-Security-Policy's connect-src");
    }
  }

  #readRefusal(response: RefusedUpgrade, refused: (refusal: Refusal) => void): void {
    const refusal = new Refusal(response.statusCode, response.rawHeaders ?? []);
    const finish = (): unknown => this.#detachers.length && refused(refusal);
    const timer = setTimeout(finish, BODY_WAIT_MS);
    this.#detachers.push(() => clearTimeout(timer));
    response.on("data", (chunk) => {
      refusal.add(chunk);
      if (refusal.isFull) finish();
    });
    response.on("close", finish);
  }

  #listen(type: string, listener: Listener): void {
    const socket = this.#socket;
    // A hand-made socket may lack a way to remove a listener.
    const guarded: Listener = (event) => this.#detachers.length && listener(event);
    if (socket.addEventListener) socket.addEventListener(type, guarded);
    else Object.assign(socket, { [`on${type}`]: guarded });
    this.#detachers.push(() => socket.removeEventListener?.(type, guarded));
  }

  #listenOnEmitter(type: string, listener: Listener): void {
    this.#socket.on?.(type, listener);
    this.#detachers.push(() => this.#socket.off?.(type, listener));
  }

  send(text: string): void {
    // Its close event is on the way, and says more than the error that sending would throw.
    if ((this.#socket.readyState ?? OPEN) > OPEN) return;
    const message = this.#translator.encode(text);
    // The type says text, so that a hand-made socket of an app with no codec need not expect bytes.
    if (message !== undefined) this.#socket.send(message as string);
  }

  ping(): void {
    this.#socket.ping?.();
  }

  pauseReads(paused: boolean): void {
    this.#paused = paused;
    if (paused) this.#socket.pause?.();
    else this.#socket.resume?.();
  }

  close(): void {
    const socket = this.#socket;
    for (const detach of this.#detachers.splice(0)) detach();
    if (this.#paused) socket.resume?.();
    if (this.#leaveOpen) return;
    // `ws` throws an error that no one listens to.
    socket.on?.("error", () => {});
    socket.close(1000);
    const drop = (): void =>
      socket.terminate ? socket.terminate() : this.#handshake.tcp?.destroy();
    setTimeout(drop, CLOSE_GRACE_MS).unref?.();
  }
}
