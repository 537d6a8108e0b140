// Joins the buttons, the two subscribers and the display.

import type { Command, Fault, Note, Report } from "../messages.ts";
import { plainSocket } from "../../shared/plain-socket.ts";
import type { Handler, Subscriber } from "../../shared/subscriber.ts";
import { Tally } from "./tally.ts";
import { Timeline } from "./timeline.ts";
import { find, showCounts, showGap, showNote, showPhase, showProblem } from "./view.ts";
import { withRestitch } from "./with-restitch.ts";

const SLOW_HANDLER_MS = 500;
const REFRESH_MS = 100;

const stage = new WebSocket(`ws://${location.host}`);
const send = (command: Command): void => stage.send(JSON.stringify(command));
const timeline = new Timeline(find("canvas"));
const faultButtons = find<HTMLFieldSetElement>("#faults");
const slow = find<HTMLInputElement>("#slow");
const flow = find<HTMLInputElement>("#flow");
const stored: Note[] = [];
let endFault: (() => void) | undefined;
let endSlowness: (() => void) | undefined;

/** One subscriber's handler, and its part of the display. */
function contestant(who: string) {
  const tally = new Tally();
  const lane = timeline.addLane();
  let lostBefore = 0;
  const handle: Handler = async (event, arrival) => {
    if (slow.checked) await new Promise((resolve) => setTimeout(resolve, SLOW_HANDLER_MS));
    tally.handled(event.id);
    lane.now[arrival]++;
  };
  const show = (subscriber: Subscriber): void => {
    const [phase, waiting] = [subscriber.phase(), subscriber.waiting()];
    const score = tally.score(stored, phase === "live" && waiting === 0);
    const slot = lane.now;
    // A slot shows the worst that happened in it.
    if (!slot.phase || phase !== "live") slot.phase = phase;
    if (score.lost > lostBefore) slot.lost = (slot.lost ?? 0) + score.lost - lostBefore;
    lostBefore = score.lost;
    showPhase(who, phase);
    showCounts(who, { ...score, waiting });
  };
  return { tally, lane, handle, show };
}

async function start(relay: string, topic: string): Promise<void> {
  const filter = { kinds: [1], "#t": [topic] };
  const [ours, theirs] = [contestant("restitch"), contestant("plain")];
  const restitch = await withRestitch(
    relay,
    filter,
    (event, arrival) => ours.handle(event, arrival).then(() => showNote(event, arrival)),
    (gap) => {
      ours.tally.gap(gap.from, gap.to);
      ours.lane.now.gap = true;
      showGap(gap);
    },
    showProblem,
  );
  const plain = plainSocket(relay, filter, theirs.handle);
  const refresh = setInterval(() => {
    showCounts("relay", { stored: stored.length });
    ours.show(restitch);
    theirs.show(plain);
    timeline.draw();
  }, REFRESH_MS);
  stage.addEventListener("close", () => {
    clearInterval(refresh);
    restitch.close();
    plain.close();
  });
  faultButtons.disabled = false;
}

stage.onmessage = ({ data }) => {
  const report: Report = JSON.parse(data);
  if (report.type === "ready") start(report.relay, report.topic).catch(showProblem);
  if (report.type === "stored") stored.push(...report.notes);
  if (report.type === "faultEnded") {
    endFault?.();
    faultButtons.disabled = false;
  }
};

stage.onclose = () => {
  faultButtons.disabled = true;
  showProblem(
    "The playground's server has gone. Run ./x playground and open the address it prints.",
  );
};

for (const button of faultButtons.querySelectorAll("button")) {
  button.onclick = () => {
    faultButtons.disabled = true;
    endFault = timeline.beginFault(button.value);
    send({ type: "fault", fault: button.value as Fault });
  };
}

slow.onchange = () => {
  if (slow.checked) endSlowness = timeline.beginFault("slow");
  else endSlowness?.();
};

flow.onchange = () => send({ type: "flow", on: flow.checked });

find("form").onsubmit = (event) => {
  event.preventDefault();
  const field = find<HTMLInputElement>("#note");
  send({ type: "post", text: field.value });
  field.value = "";
};
