// `./x demo`: breaks the link to a real relay, and fails if restitch loses or repeats an event.

import { setTimeout as sleep } from "node:timers/promises";
import { nowSeconds, signedEvents } from "../../testkit/servers/nostr/events.ts";
import { startRustNostr } from "../../testkit/servers/real/rust-nostr.ts";
import { isPerfect, table } from "./score.ts";
import { Stage } from "./stage.ts";

const CAP = 500;

console.log(`The relay is rust-nostr's nostr-relay-builder. It sends at most ${CAP} stored events a request.
Two subscribers suffer the same faults: restitch, and a plain socket that redials, probes,
asks again from a minute before its newest event and drops repeats.`);

const relay = await startRustNostr({ cap: CAP });

/** `count` events over the last half minute, oldest first. The last is alone in its second. */
function burst(count: number) {
  const now = nowSeconds();
  return signedEvents(count, (i) => ({
    created_at: now - Math.ceil((30 * (count - 1 - i)) / count),
  }));
}

async function whileOffline(stage: Stage, meanwhile: () => Promise<void>): Promise<void> {
  stage.say("network", "cut, and new dials are refused");
  stage.links((link) => link.refuse());
  stage.links((link) => link.cut());
  await Promise.all([meanwhile(), sleep(1000)]);
  stage.say("network", "back");
  stage.links((link) => link.refuse(false));
}

const ACTS: Record<string, (stage: Stage) => Promise<void>> = {
  async "All is well"(stage) {
    await stage.settle();
    await stage.publish(signedEvents(50));
  },
  async "The relay restarts"(stage) {
    stage.say("relay", "closes with 1012, and is down for a second");
    stage.links((link) => link.closeWith(1012, "restarting"));
    await relay.restart(1000);
    await stage.publish(signedEvents(50));
  },
  async "The link freezes"(stage) {
    stage.say("network", "passes nothing, and neither end sees a close");
    stage.links((link) => link.freeze());
    await stage.publish(signedEvents(50));
  },
  "Late events reach the relay during an outage": (stage) =>
    whileOffline(stage, async () => {
      const late = signedEvents(25, { created_at: nowSeconds() - 600 });
      await stage.publish([...late, ...signedEvents(25)], ", half of them dated 10 minutes back");
    }),
  async "More is missed than one request returns, and the catch-up is cut"(stage) {
    await whileOffline(stage, () => stage.publish(burst(1200)));
    stage.say("network", "will be cut again after 300 events");
    stage.links((link) => link.cutAfter(300, (text) => text.startsWith('["EVENT"')));
  },
};

console.log();
const stage = await Stage.start(relay);
try {
  for (const [index, [title, play]] of Object.entries(ACTS).entries()) {
    console.log(`${index + 1}. ${title}`);
    await play(stage);
    await stage.settle();
    const lost = Object.entries(stage.scores).map(([name, { lost }]) => `${name} ${lost}`);
    stage.say("lost", `${lost.join(", ")}\n`);
  }
} finally {
  await stage.close();
  await relay.stop();
}

console.log(table(stage.scores));
if (!isPerfect(stage.scores.restitch)) {
  console.error("\nFAILED: restitch lost or repeated an event.");
  process.exitCode = 1;
}
