// restitch feeds a NATS stream, and a group of workers shares the load. Run it with `./x broker`.
// The parts to copy are feeder.ts, worker.ts and stream.ts.
import { play, POSTS } from "./stage.ts";

const { counts, shares, gaps, stored, deliveries, repeats } = await play(console.log);
const counted = counts.reduce((sum, count) => sum + count, 0);
const byWorker = Object.entries(shares).map(([worker, share]) => `${worker} ${share}`);

console.log(`
Posts counted:  ${counted} of ${POSTS}
Gaps recorded:  ${gaps.join(", ")}, for one more post that was too large
Messages:       ${stored} stored, ${repeats} dropped as repeats, ${deliveries} delivered
By worker:      ${byWorker.join(", ")}`);
process.exitCode = counted === POSTS ? 0 : 1;
