import { EventSource } from "eventsource";
import type { OfficialFollower } from "../harness/contenders.ts";

export const follow: OfficialFollower<string> = (job) => {
  const { origin, saved, save, onEvent, onGap } = job;
  const first: Record<string, string> = saved ? { "Last-Event-ID": saved } : {};
  const source = new EventSource(`${origin}/events`, {
    fetch: (url, init) => fetch(url, { ...init, headers: { ...first, ...init.headers } }),
  });
  source.addEventListener("tick", ({ data, lastEventId }) => {
    onEvent(JSON.parse(data).n);
    save(lastEventId);
  });
  source.addEventListener("error", ({ code }) => {
    if (code !== 410) return;
    onGap("410");
    follow({ ...job, saved: undefined });
  });
};
