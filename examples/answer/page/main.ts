// Shows a streamed answer. The text and its checkpoint are saved in one write, so that after a reload
// no word is missing and none comes twice.

import { connect } from "restitch/custom";
import { sse } from "restitch/protocols";

interface Progress {
  answer: string;
  text: string;
  checkpoint?: string;
  /** How it ended, once it has. */
  outcome?: string;
}

const element = (id: string) => document.getElementById(id) as HTMLButtonElement;

const client = await connect({
  url: `${location.origin}/answers/{answer}`,
  // A preset is data. This server ends each answer with an event named `done`.
  protocol: { ...sse(), end: { event: "done" } },
});
client.status.subscribe(({ state }) => (element("link").textContent = state));

function saveAndShow(progress: Progress): void {
  sessionStorage.setItem("progress", JSON.stringify(progress));
  element("answer").textContent = progress.text;
  element("outcome").textContent = progress.outcome ?? "";
  element("ask").disabled = !progress.outcome;
  element("cut").disabled = !!progress.outcome;
}

async function follow(progress: Progress): Promise<void> {
  saveAndShow(progress);
  if (progress.outcome) return;
  let outcome = "Complete.";
  try {
    const { answer, checkpoint } = progress;
    const words = client.subscribe<string>("message", { values: { answer }, start: checkpoint });
    for await (const item of words) {
      if (item.type === "event") progress.text += item.event;
      if (item.type === "gap") outcome = "The server has lost a part of this answer.";
      saveAndShow({ ...progress, checkpoint: item.checkpoint });
    }
    if (!progress.text) outcome = "The server has lost this answer.";
  } catch (error) {
    outcome = String(error);
  }
  saveAndShow({ ...progress, outcome });
}

element("ask").onclick = async () => {
  element("ask").disabled = true;
  try {
    const response = await fetch("/answers", { method: "POST" });
    await follow({ answer: await response.text(), text: "" });
  } catch (error) {
    saveAndShow({ answer: "", text: "", outcome: String(error) });
  }
};
// The cut may take this request's own connection with it.
element("cut").onclick = () => void fetch("/cut", { method: "POST" }).catch(() => {});
element("reload").onclick = () => location.reload();

const saved = sessionStorage.getItem("progress");
if (saved) void follow(JSON.parse(saved) as Progress);
else element("ask").disabled = false;
