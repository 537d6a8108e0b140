// Reads the end of the log to warm up, then all of it, and answers with CPU microseconds per event.
import { cpuClock, job, send } from "../../testkit/measure/parent.ts";
import { loadReader } from "../harness/contenders.ts";

export interface Job {
  library: string;
  url: string;
  startUs: number;
  stepUs: number;
  events: number;
}

const { library, url, startUs, stepUs, events } = job<Job>();
const read = await loadReader(library);

async function readFrom(first: number): Promise<void> {
  let next = first;

  const handle = (record: unknown) => {
    if ((record as { index: number } | undefined)?.index !== next) {
      console.error(`${library} gave ${JSON.stringify(record)} in place of event ${next}.`);
      process.exit(1);
    }
    return ++next < events;
  };
  await read({ url, startUs: startUs + first * stepUs, handle });
  if (next !== events) throw new Error(`${library} stopped at event ${next} of ${events}.`);
}

await readFrom(Math.floor(events * 0.7));
const cpu = cpuClock();
await readFrom(0);
send(cpu() / events);
