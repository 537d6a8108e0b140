import type { WebSocket } from "ws";
import { NOT_FOUND, ScriptedServer } from "../../../testkit/servers/scripted-server.ts";

type Cursor = number | string;

/** One topic of numbered events, under any kind of cursor. The plant server has only sequences. */
export class CursorServer extends ScriptedServer {
  /** Whether a replay begins with the events at the cursor. */
  inclusive = false;

  readonly #cursorOf: (index: number) => Cursor;
  readonly #subscribers = new Set<WebSocket>();
  #length = 0;

  private constructor(cursorOf: (index: number) => Cursor) {
    super();
    this.#cursorOf = cursorOf;
  }

  static start(cursorOf: (index: number) => Cursor): Promise<CursorServer> {
    return new CursorServer(cursorOf).listen();
  }

  publishBelow(end: number): void {
    for (; this.#length < end; this.#length++) {
      for (const socket of this.#subscribers) this.#send(socket, this.#length);
    }
  }

  protected override accept(socket: WebSocket): void {
    socket.on("close", () => this.#subscribers.delete(socket));
    socket.on("message", (data) => {
      const { id, since } = JSON.parse(String(data)) as { id: number; since?: Cursor };
      const head = this.#length > 0 ? this.#cursorOf(this.#length - 1) : null;
      socket.send(JSON.stringify({ replyTo: id, head }));
      this.#subscribers.add(socket);
      if (since === undefined) return;
      for (let index = 0; index < this.#length; index++) {
        if (this.#follows(index, since)) this.#send(socket, index);
      }
    });
  }

  protected override respond() {
    return NOT_FOUND;
  }

  #follows(index: number, since: Cursor): boolean {
    const cursor = this.#cursorOf(index);
    if (cursor === since) return this.inclusive;
    if (typeof cursor === "number") return cursor > Number(since);
    // Text has no order, so it follows the cursor unless a later event has that cursor.
    for (let later = index; later < this.#length; later++) {
      if (this.#cursorOf(later) === since) return false;
    }
    return true;
  }

  #send(socket: WebSocket, index: number): void {
    const at = this.#cursorOf(index);
    socket.send(
      JSON.stringify({ type: "update", topic: "line", id: `e${index}`, at, value: index }),
    );
  }
}
