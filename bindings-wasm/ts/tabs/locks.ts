// Web Locks that a frozen tab cannot keep. The browser queues the tabs that want a lock, and frees it when
// its holder goes. A tab that waits also knocks, and takes the lock from a holder that does not answer.

const KNOCK_EVERY_MS = 1000;
/** A hidden tab waits longer, so that the one which the user sees comes first. */
const MISSED_KNOCKS = { visible: 3, hidden: 6 };
/** No lock is taken from a tab that was running less than this long ago. */
const SURE_FOR_MS = 2000;
/** Held by every tab that will answer knocks. One of an earlier release would write on without its lock. */
const ANSWERS = "restitch answers knocks";

export interface LockOptions {
  signal: AbortSignal;
  /** Give up at once if another has it. */
  ifFree?: boolean;
  /** Whether a silent holder has anything that is worth taking. */
  isWorthTaking?(): Promise<boolean>;
  /** This tab can make no use of it now. One that can takes it from such a holder, as from a silent one. */
  isIdle?(): boolean;
}

export interface Lock {
  /** Aborts when another tab has taken it. */
  readonly lost: AbortSignal;
  release(): void;
}

export const isVisible = (): boolean => !globalThis.document?.hidden;

/** Holds a lock of the browser's until the release. Nothing if it was only wanted when free, and is not. */
export function hold(
  name: string,
  options: globalThis.LockOptions = {},
): Promise<Lock | undefined> {
  return new Promise((granted, failed) => {
    const lost = new AbortController();
    const keep = (lock: unknown) =>
      lock
        ? new Promise<void>((release) => granted({ lost: lost.signal, release }))
        : granted(undefined);
    navigator.locks.request(name, options, keep).catch((error) => {
      failed(error);
      lost.abort();
    });
  });
}

/** Chromium still gives a frozen page its BroadcastChannel messages, but no answer to this. */
export const whileAwake = (): Promise<unknown> => navigator.locks.query();

let sureAt = -Infinity;
let confirming: Promise<void> | undefined;

/** Gives a promise if this tab may have been frozen. Any lock that it has lost has said so by its end. */
export function confirmLocks(): Promise<void> | undefined {
  if (Math.abs(Date.now() - sureAt) < SURE_FOR_MS) return undefined;
  const asked = Date.now();
  const settle = (): void => void ([sureAt, confirming] = [asked, undefined]);
  return (confirming ??= whileAwake().then(settle, settle));
}

async function holderAnswersKnocks(name: string): Promise<boolean> {
  const { held = [] } = await navigator.locks.query();
  const holder = held.find((lock) => lock.name === name)?.clientId;
  return held.some((lock) => lock.name === ANSWERS && lock.clientId === holder);
}

/** Counts knocks and not time, since this tab may be frozen itself. */
async function waitOrTake(
  name: string,
  door: BroadcastChannel,
  options: LockOptions,
): Promise<Lock | undefined> {
  const giveWay = new AbortController();
  let missed = 0;
  door.onmessage = ({ data }) => {
    if (data === "here" || (data === "idle" && options.isIdle?.() !== false)) missed = 0;
  };
  const knock = async (): Promise<void> => {
    if (options.isWorthTaking && !(await options.isWorthTaking())) return void (missed = 0);
    const isSilent = () => missed >= MISSED_KNOCKS[isVisible() ? "visible" : "hidden"];
    if (isSilent() && (await holderAnswersKnocks(name)) && isSilent()) return giveWay.abort();
    missed++;
    door.postMessage("knock");
    // Chromium evicts a holder from the back-forward cache only when a new request meets its lock.
    const request = new AbortController();
    navigator.locks.request(name, { signal: request.signal }, () => {}).catch(() => {});
    request.abort();
  };
  const knocking = setInterval(() => knock().catch(() => {}), KNOCK_EVERY_MS);
  try {
    return await hold(name, { signal: AbortSignal.any([options.signal, giveWay.signal]) });
  } catch (error) {
    if (options.signal.aborted || !giveWay.signal.aborted) throw error;
    // The others who wait must not take it from this tab in turn.
    door.postMessage("here");
    return await hold(name, { steal: true });
  } finally {
    clearInterval(knocking);
  }
}

/** Nothing if it was only wanted when free, and is not. */
export async function takeLock(name: string, options: LockOptions): Promise<Lock | undefined> {
  // Taken first, since the browser gives a lock to a frozen tab that waits for it.
  const answers = await hold(ANSWERS, { mode: "shared", signal: options.signal });
  const door = new BroadcastChannel(name);
  let lock: Lock | undefined;
  let isReleased = false;
  const release = (): void => {
    isReleased = true;
    door.close();
    lock?.release();
    answers?.release();
  };
  try {
    do {
      lock?.release();
      lock = await (options.ifFree
        ? hold(name, { ifAvailable: true })
        : waitOrTake(name, door, options));
      await confirmLocks();
      options.signal.throwIfAborted();
    } while (lock?.lost.aborted);
  } catch (error) {
    release();
    throw error;
  }
  if (!lock) return void release();
  const answer = () => isReleased || door.postMessage(options.isIdle?.() ? "idle" : "here");
  // Knocks that come while it is frozen share one answer.
  let answering: Promise<unknown> | undefined;
  door.onmessage = ({ data }) => {
    if (data === "knock")
      answering ??= whileAwake()
        .then(answer)
        .finally(() => (answering = undefined));
  };
  lock.lost.addEventListener("abort", release);
  return { lost: lock.lost, release };
}
