// Keeps a handler from waiting for something that is waiting for that handler.

import { HandlerCalls } from "./handler-calls.ts";
import { nextTurn } from "./host/turn.ts";

/** How long a handler that is not seen to wait has to return, before it is taken to be waiting. */
const GRACE_MS = 1000;

function wholeStack(): string {
  const { stackTraceLimit } = Error;
  // Unlike an assignment, this does not throw where the built-ins are frozen.
  Reflect.set(Error, "stackTraceLimit", Infinity);
  const { stack } = new Error();
  Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  return String(stack);
}

/** Whether this engine's stack traces name the functions that await the running one. */
function showsAwaiters(): Promise<boolean> {
  const calls = new HandlerCalls();
  const look = async (): Promise<boolean> => {
    await undefined;
    return calls.isAwaiting(wholeStack());
  };
  return new Promise((tell) =>
    calls.wait(
      look(),
      (seen) => tell(seen === true),
      () => tell(false),
    ),
  );
}

async function watchForDeadlock(
  busy: HandlerCalls[],
  waiting: Promise<void>,
  instead: () => void,
): Promise<void> {
  const callers = busy.flatMap((calls) => calls.currentCall() ?? []);
  const isCallerRunning = (): boolean => callers.some(({ running }) => running);
  const ended = waiting.then(() => true);
  // By the next turn a refusal has come, and whoever awaits the answer has begun to.
  if (await Promise.race([ended, new Promise<void>(nextTurn)])) return;
  const stack = wholeStack();
  if (busy.some((calls) => calls.isAwaiting(stack))) return instead();
  if (isCallerRunning() && (await showsAwaiters())) {
    // The handler may have left a `then` that must not run early, or may wait through a callback.
    let timer: ReturnType<typeof setTimeout> | undefined;
    const grace = new Promise<void>((resolve) => (timer = setTimeout(resolve, GRACE_MS)));
    if (await Promise.race([ended, grace]).finally(() => clearTimeout(timer))) return;
  }
  return isCallerRunning() ? instead() : waiting;
}

/** `waiting` cannot end while one of these handlers runs, so one that awaits it gets `instead`. */
export function unlessOwnHandler(
  handlers: Iterable<HandlerCalls | undefined>,
  waiting: Promise<void>,
  instead: () => void,
): Promise<void> {
  const busy = [...handlers].filter((calls): calls is HandlerCalls => !!calls?.isBusy);
  return busy.length > 0 ? watchForDeadlock(busy, waiting, instead) : waiting;
}
