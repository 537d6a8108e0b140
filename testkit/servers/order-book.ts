// An exchange with one order book, which keeps no history: a subscribe gets a snapshot, then deltas.

import type { WebSocket } from "ws";
import { parseJson } from "./parse-json.ts";
import { type HttpReply, NOT_FOUND, ScriptedServer } from "./scripted-server.ts";

export const MARKET = "BTC-USD";

/** A price and the size on offer there. In a delta, a size of 0 removes the price. */
export type Level = [price: number, size: number];

const PRICES = 37;

export class OrderBookServer extends ScriptedServer {
  readonly book = new Map<number, number>();
  /** How many snapshots it has sent. */
  snapshots = 0;
  readonly #subscribers = new Set<WebSocket>();
  #seq = 0;

  static start(): Promise<OrderBookServer> {
    return new OrderBookServer().listen();
  }

  /** Makes that many changes. A client cannot make up for a lost one from the next few. */
  trade(count: number, { isLost = false } = {}): void {
    for (let made = 0; made < count; made++) {
      const seq = ++this.#seq;
      const [price, size] = [100 + ((seq * 7) % PRICES), seq % 5 === 0 ? 0 : seq];
      if (size === 0) this.book.delete(price);
      else this.book.set(price, size);
      if (isLost) continue;
      for (const socket of this.#subscribers) this.#send(socket, "delta", [[price, size]]);
    }
  }

  /** Stops sending to every subscriber, and leaves their sockets open. */
  forgetSubscribers(): void {
    this.#subscribers.clear();
  }

  protected accept(socket: WebSocket): void {
    socket.on("close", () => this.#subscribers.delete(socket));
    socket.on("message", (message) => {
      const { op } = (parseJson(String(message)) ?? {}) as { op?: string };
      if (op === "unsubscribe") this.#subscribers.delete(socket);
      if (op !== "subscribe") return;
      this.#subscribers.add(socket);
      this.snapshots++;
      this.#send(socket, "snapshot", [...this.book]);
    });
  }

  protected respond(): HttpReply {
    return NOT_FOUND;
  }

  #send(socket: WebSocket, type: "snapshot" | "delta", levels: Level[]): void {
    socket.send(JSON.stringify({ type, market: MARKET, seq: this.#seq, levels }));
  }
}
