// Three real relays, and four automatic accounts that write to them.

import { Author, type NostrEvent, nowSeconds } from "../../testkit/servers/nostr/events.ts";
import type { RealRelay } from "../../testkit/servers/real/real-relay.ts";
import { startRustNostr } from "../../testkit/servers/real/rust-nostr.ts";

const PAST_NOTES = 25;

/** The first relay is the page's own. It has every profile, relay list and reaction. */
const ACCOUNTS = [
  {
    name: "Tide gauge",
    writesTo: [0, 1],
    say: (n: number) => `The water stands at ${180 + ((n * 37) % 140)} cm.`,
  },
  {
    name: "Weather mast",
    writesTo: [1],
    say: (n: number) => `Wind from the west at ${4 + ((n * 7) % 23)} knots.`,
  },
  {
    name: "Bakery oven",
    writesTo: [0],
    say: (n: number) => `Batch ${n + 1} is out, and still warm.`,
  },
  {
    name: "Ferry desk",
    writesTo: [2],
    say: (n: number) => `Crossing ${n + 1} has left, with ${12 + ((n * 11) % 60)} aboard.`,
  },
].map((account) => ({ ...account, author: new Author(account.name) }));

export class Town {
  readonly relays: RealRelay[];
  readonly pubkeys = ACCOUNTS.map(({ author }) => author.pubkey);
  /** Oldest first. */
  readonly notes: NostrEvent[] = [];

  private constructor(relays: RealRelay[]) {
    this.relays = relays;
  }

  static async open(): Promise<Town> {
    const town = new Town([await startRustNostr(), await startRustNostr(), await startRustNostr()]);
    const home = town.relays[0]!;
    for (const { name, writesTo, author } of ACCOUNTS) {
      const tags = writesTo.map((relay) => ["r", town.relays[relay]!.url]);
      const profile = author.sign({ kind: 0, content: JSON.stringify({ name }) });
      await home.publish([profile, author.sign({ kind: 10002, tags, content: "" })]);
    }
    const count = PAST_NOTES * ACCOUNTS.length;
    for (let left = count; left > 0; left--) await town.postNext(nowSeconds() - 240 * left);
    const likesOf = ({ id }: NostrEvent, at: number) =>
      ACCOUNTS.slice(0, at % 3).map(({ author }) =>
        author.sign({ kind: 7, content: "+", tags: [["e", id]] }),
      );
    await home.publish(town.notes.flatMap(likesOf));
    return town;
  }

  /** The accounts take turns. */
  async postNext(created_at = nowSeconds()): Promise<NostrEvent> {
    const turn = this.notes.length;
    const { author, writesTo, say } = ACCOUNTS[turn % ACCOUNTS.length]!;
    const note = author.sign({ created_at, content: say(Math.floor(turn / ACCOUNTS.length)) });
    this.notes.push(note);
    await Promise.all(writesTo.map((relay) => this.relays[relay]!.publish(note)));
    return note;
  }

  async close(): Promise<void> {
    await Promise.all(this.relays.map((relay) => relay.stop()));
  }
}
