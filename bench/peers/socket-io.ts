import { io } from "socket.io-client";
import type { OfficialFollower } from "../harness/contenders.ts";

// The library has no way to save a session, so the file only says that there was one.
export const follow: OfficialFollower<true> = ({ origin, saved, save, onEvent, onGap }) => {
  let hadSession = saved;
  const socket = io(origin.replace("ws", "http"));
  socket.on("connect", () => {
    if (hadSession && !socket.recovered) onGap("not recovered");
    save((hadSession = true));
  });
  socket.on("tick", ({ n }: { n: number }) => onEvent(n));
};
