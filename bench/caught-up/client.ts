// For each round it is sent: says when it is away, waits for the word, and times its catch-up.
import { receive, send } from "../../testkit/measure/parent.ts";
import { connect, type NostrEvent } from "restitch/nostr";

export interface Round {
  contender: "restitch" | "byHand";
  url: string;
  /** The date of the last event before the outage. */
  lastSeen: number;
  pageSize: number;
}

export interface Result {
  ms: number;
  events: number;
}

let openedAt = 0;

function dial(url: string): WebSocket {
  const socket = new WebSocket(url);
  socket.addEventListener("open", () => (openedAt = performance.now()));
  return socket;
}

async function outage(): Promise<void> {
  send("away");
  await receive();
}

async function restitch({ url, lastSeen }: Round): Promise<Result> {
  const client = await connect({ relays: url, verify: false, transport: ({ url }) => dial(url) });
  const ids = new Set<string>();
  let wasAway = false;
  try {
    for await (const item of client.subscribe({ kinds: [1] })) {
      if (item.type === "event" && item.event.created_at > lastSeen) ids.add(item.event.id);
      if (item.type !== "caughtUp") continue;
      if (wasAway) return { ms: performance.now() - openedAt, events: ids.size };
      await client.pause();
      await outage();
      wasAway = true;
      client.resume();
    }
    throw new Error("The subscription ended before it caught up.");
  } finally {
    await client.close();
  }
}

/** Knows the relay's cap, so it takes the first short page as the last. */
async function byHand({ url, lastSeen, pageSize }: Round): Promise<Result> {
  await outage();
  const socket = dial(url);
  const ids = new Set<string>();
  let page: NostrEvent[] = [];
  const ask = (until?: number) => {
    page = [];
    const filter = { kinds: [1], since: lastSeen + 1, until, limit: pageSize };
    socket.send(JSON.stringify(["REQ", "page", filter]));
  };
  return new Promise((resolve) => {
    socket.onopen = () => ask();
    socket.onmessage = ({ data }) => {
      const [type, , event] = JSON.parse(data) as [string, string, NostrEvent];
      if (type === "EVENT") return void (page.push(event), ids.add(event.id));
      if (page.length === pageSize) return ask(page.at(-1)?.created_at);
      resolve({ ms: performance.now() - openedAt, events: ids.size });
      socket.close();
    };
  });
}

for (;;) {
  const round = await receive<Round>();
  send(await { restitch, byHand }[round.contender](round));
}
