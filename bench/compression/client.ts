// Reads the end of the log to warm up, then all of it, and answers with CPU microseconds per event.
import { cpuClock, job, send } from "../../testkit/measure/parent.ts";
import { readFileSync } from "node:fs";
import { connect, type JetstreamOptions } from "restitch/jetstream";
import { zstd } from "restitch/zstd";

export type Way = "None" | "zstd" | "permessage-deflate";

export interface Job {
  way: Way;
  url: string;
  /** The path of the server's dictionary. */
  dictionary: string;
  /** Where the warm-up and the run start, and how many events each has. */
  reads: [startUs: number, events: number][];
}

const { way, url, dictionary, reads } = job<Job>();
const OPTIONS: Record<Way, () => Partial<JetstreamOptions>> = {
  None: () => ({}),
  zstd: () => ({ compression: zstd({ dictionary: readFileSync(dictionary) }) }),
  "permessage-deflate": () => ({ transport: ({ url }) => new WebSocket(url) }),
};

/** A stream that went on without compression would be measured under the wrong name. */
function fail(error: Error): never {
  console.error(error.message);
  process.exit(1);
}

async function read(cursor: number, events: number): Promise<number> {
  const client = await connect({ urls: url, onError: fail, ...OPTIONS[way]() });
  const cpu = cpuClock();
  let left = events;
  for await (const item of client.subscribe({ cursor })) {
    if (item.type === "gap") throw new Error(`${way} gave a gap.`);
    if (item.type === "event" && item.event.did && --left === 0) break;
  }
  const micros = cpu() / events;
  await client.close();
  return micros;
}

let micros = 0;
for (const [cursor, events] of reads) micros = await read(cursor, events);
send(micros);
