// An app in a folder outside the checkout, with the package installed as a user would install it.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { mkdir, mkdtemp, readFile, realpath, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { waitFor } from "../../../testkit/net/wait-for.ts";
import { signedEvent } from "../../../testkit/servers/nostr/events.ts";
import { ScriptedRelay } from "../../../testkit/servers/nostr/relay.ts";

export const CHECKOUT = fileURLToPath(new URL("../../../", import.meta.url));
export const run = promisify(execFile);

const README_URL = "wss://relay.example";

const TYPED_APP = `
import { RestitchError } from "restitch";
import { connect as connectCustom } from "restitch/custom";
import { connect as connectJetstream } from "restitch/jetstream";
import { connect, type NostrEvent, type NostrItem } from "restitch/nostr";
import { socketIo, sse } from "restitch/protocols";
import { sqliteStore } from "restitch/sqlite";

export const others = [connectCustom, connectJetstream];
await connectCustom({ url: "https://api.example", protocol: { ...sse(), end: { event: "done" } } });
// @ts-expect-error A path is a string.
socketIo({ path: 1 });
const client = await connect({ relays: "${README_URL}", store: await sqliteStore("app.db") });
const state: string = client.status.get().state;
const page: NostrEvent[] = (await client.query({ kinds: [1], "#t": [state] })).events;

await client.subscribe({ ids: page.map((event) => event.id) }).run((item: NostrItem) => {
  if (item.type === "gap") throw new RestitchError("refused", item.reason + item.from.toFixed());
  // @ts-expect-error Only an event item has an event.
  void item.event;
});
// @ts-expect-error Kinds are numbers.
client.subscribe({ kinds: ["1"] });
`;

/** The environment of a user's shell: Node and npm, and of what `./x` sets only the cache's place. */
async function plainEnvironment(bin: string): Promise<NodeJS.ProcessEnv> {
  await mkdir(bin);
  await symlink(process.execPath, join(bin, "node"));
  await symlink(await realpath(join(dirname(process.execPath), "npm")), join(bin, "npm"));
  const ours = /^(RESTITCH_(?!CACHE$)|ROOT$|NODE_TEST_|npm_(lifecycle|package)_|CARGO_TARGET_DIR$)/;
  const kept = Object.entries(process.env).filter(([name]) => !ours.test(name));
  const path = process.env.PATH!.split(delimiter).filter((entry) => !entry.startsWith(CHECKOUT));
  return { ...Object.fromEntries(kept), PATH: [bin, ...path].join(delimiter) };
}

export class Consumer {
  readonly folder: string;

  private constructor(folder: string) {
    this.folder = folder;
  }

  static async create(): Promise<Consumer> {
    const folder = await mkdtemp(join(tmpdir(), "restitch-consumer-"));
    await writeFile(join(folder, "package.json"), '{ "private": true, "type": "module" }');
    return new Consumer(folder);
  }

  async install(source: string): Promise<void> {
    const env = await plainEnvironment(join(this.folder, "bin"));
    await run("npm", ["install", "--no-audit", "--no-fund", source], { cwd: this.folder, env });
  }

  /** Runs the first example of the installed README, and restarts the relay under it. */
  async checkReadmeExample(runtime: "node" | "bun"): Promise<void> {
    const readme = await readFile(join(this.folder, "node_modules/restitch/README.md"), "utf8");
    const [, language, code = ""] = /^```(js|ts)\n(.*?)^```/ms.exec(readme) ?? [];
    assert.ok(code.includes(README_URL), `the README's first example should name ${README_URL}`);

    const relay = await ScriptedRelay.start();
    const file = `readme-${runtime}.${language}`;
    await writeFile(join(this.folder, file), code.replaceAll(README_URL, relay.url));
    relay.publish(signedEvent({ content: "stored before" }));
    const app = spawn(runtime, [file], { cwd: this.folder, stdio: ["ignore", "pipe", "inherit"] });
    let output = "";
    app.stdout.on("data", (chunk) => (output += chunk));
    try {
      await waitFor(() => output.includes("stored before"), 60_000);
      await relay.restart(1006);
      relay.publish(signedEvent({ content: "sent during the outage" }));
      await waitFor(() => output.includes("sent during the outage"), 60_000);
      assert.equal(output.match(/stored before/g)?.length, 1);
    } finally {
      app.kill();
      await relay.close();
    }
  }

  /** Checks the shipped declarations too, and without Node's types. */
  async checkTypes(module: "nodenext" | "preserve"): Promise<void> {
    await writeFile(join(this.folder, "typed.ts"), TYPED_APP);
    const tsc = join(CHECKOUT, "node_modules/.bin/tsc");
    const args = ["--strict", "--noEmit", "--target", "es2022", "--module", module, "typed.ts"];
    await run(tsc, args, { cwd: this.folder }).catch((error) => assert.fail(error.stdout));
  }

  remove(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true });
  }
}
