import type { TestContext } from "node:test";
import { connect, type CustomItem, type CustomOptions } from "restitch/custom";
import { numberOf, SET_UPS } from "../../../testkit/matrix/set-ups.ts";
import { FaultProxy } from "../../../testkit/net/fault-proxy.ts";
import type { Preset, PresetServer } from "../../../testkit/servers/presets/preset-server.ts";
import { open, Tape, until } from "../store/support/harness.ts";

/** Puts the fault proxy before a server, and stops both when the test ends. */
export async function behindProxy(t: TestContext, server: PresetServer): Promise<FaultProxy> {
  const proxy = await FaultProxy.start(server.url);
  t.after(() => Promise.all([proxy.close(), server.stop()]));
  return proxy;
}

/** A preset's client, with the proxy between it and the server. */
export async function openPreset(
  t: TestContext,
  preset: Preset,
  server: PresetServer,
  options: (origin: string) => Partial<CustomOptions> = () => ({}),
) {
  const proxy = await behindProxy(t, server);
  const usual = SET_UPS[preset].options(proxy.origin);
  const client = await open(t, connect, { ...usual, ...options(proxy.origin) });

  function subscribe(topic: string, values = SET_UPS[preset].values?.(topic)) {
    const sub = client.subscribe(topic, { values });
    return Object.assign(new Tape(sub), { sub });
  }

  /** Some wires do not confirm a subscribe, so this asks the server. */
  async function listen(topic: string, values?: Record<string, unknown>) {
    const before = await server.listeners(topic);
    const tape = subscribe(topic, values);
    await tape.take(1, "caughtUp");
    // Socket.IO's server knows of sockets, and not of subscriptions.
    await until(async () => (await server.listeners(topic)) > (preset === "socketIo" ? 0 : before));
    return tape;
  }

  /** Cuts the link, and keeps it down until `during` is done. */
  async function outage(during: () => Promise<unknown>): Promise<void> {
    const { refused } = proxy.counters;
    proxy.refuse();
    proxy.cut();
    await until(() => proxy.counters.refused > refused);
    await during();
    proxy.refuse(false);
  }

  return { client, proxy, subscribe, listen, outage };
}

export async function publish(server: PresetServer, topic: string, numbers: number[]) {
  for (const n of numbers) await server.publish(topic, n);
}

/** The number of each event and the reason of each gap, once that many events have come. */
export async function story(tape: Tape<CustomItem>, events: number): Promise<(number | string)[]> {
  await tape.take(events, "event");
  return tape.items.flatMap<number | string>((item) =>
    item.type === "event" ? [numberOf(item.event)] : item.type === "gap" ? [item.reason] : [],
  );
}

/** What a subscription threw. It fails if the subscription does not end. */
export async function ending(tape: Tape<CustomItem>) {
  let hasEnded = false;
  void tape.ended.then(() => (hasEnded = true));
  await until(() => hasEnded);
  return tape.ended;
}
