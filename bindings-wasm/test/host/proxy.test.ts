import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createServer } from "node:tls";
import { listen } from "../../../testkit/net/listen.ts";
import { signedEvent } from "../../../testkit/servers/nostr/events.ts";
import { type Launch, Program } from "../nostr/program.ts";
import { eventually, suite, test, type World } from "../nostr/world.ts";
import { type TunnelProxy, tunnelProxy } from "./tunnel-proxy.ts";

type Environment = NonNullable<Launch["env"]>;

const script = new URL("../nostr/subscriber.ts", import.meta.url);
const NO_SETTINGS = Object.fromEntries(
  ["http_proxy", "https_proxy", "no_proxy"].flatMap((name) => [
    [name, undefined],
    [name.toUpperCase(), undefined],
  ]),
);

/** Without NIP-11, so that every tunnel is the socket's. */
function subscriber(world: World, url: string, settings: Environment, runtime?: string): Program {
  const env = { ...NO_SETTINGS, NODE_USE_ENV_PROXY: "1", RESTITCH_TEST_SOCKET: "ws", ...settings };
  const options = { limits: { fetch: false }, dialTimeoutMs: 3_600_000 };
  return new Program(world, { script, env, runtime }, url, JSON.stringify(options));
}

async function start(world: World) {
  const { relay } = await world.relay();
  const note = signedEvent();
  relay.publish(note);
  const receives = (app: Program) =>
    eventually(() => app.lines.includes(note.id)).catch(() => assert.fail(app.stderr));
  return { relay, port: new URL(relay.url).port, proxy: await tunnelProxy(world), receives };
}

/** Puts TLS in front of a port, with a certificate for `localhost`. */
async function secured(world: World, port: string) {
  const folder = mkdtempSync(join(tmpdir(), "restitch-test-"));
  world.defer(() => rmSync(folder, { recursive: true }));
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert";
  const names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost";
  execFileSync("openssl", `${request} ${names}`.split(" "), { cwd: folder, stdio: "ignore" });
  const [key, cert] = ["key", "cert"].map((file) => readFileSync(join(folder, file)));
  const server = createServer({ key, cert }, (client) => {
    const upstream = connect(Number(port), "127.0.0.1").on("error", () => client.destroy());
    client.on("error", () => {}).on("close", () => upstream.destroy());
    client.pipe(upstream).pipe(client);
  });
  world.defer(() => server.close());
  return { port: await listen(server), trust: { NODE_EXTRA_CA_CERTS: join(folder, "cert") } };
}

type Settings = (proxy: string, port: string) => Environment;
const ROUTES: [name: string, settings: Settings, isProxied: boolean][] = [
  ["HTTP_PROXY", (proxy) => ({ HTTP_PROXY: proxy }), true],
  ["http_proxy", (proxy) => ({ http_proxy: proxy }), true],
  ["only HTTPS_PROXY", (proxy) => ({ HTTPS_PROXY: proxy }), false],
  ["NO_PROXY for the host", (proxy) => ({ HTTP_PROXY: proxy, NO_PROXY: "a, 127.0.0.1" }), false],
  ["NO_PROXY for all", (proxy) => ({ HTTP_PROXY: proxy, NO_PROXY: "*" }), false],
  [
    "NO_PROXY for its port",
    (proxy, port) => ({ HTTP_PROXY: proxy, no_proxy: `127.0.0.1:${port}` }),
    false,
  ],
  ["NO_PROXY for another port", (proxy) => ({ HTTP_PROXY: proxy, NO_PROXY: "127.0.0.1:1" }), true],
  [
    "no NODE_USE_ENV_PROXY",
    (proxy) => ({ HTTP_PROXY: proxy, NODE_USE_ENV_PROXY: undefined }),
    false,
  ],
  [
    "--use-env-proxy",
    (proxy) => ({
      HTTP_PROXY: proxy,
      NODE_USE_ENV_PROXY: undefined,
      NODE_OPTIONS: "--use-env-proxy",
    }),
    true,
  ],
];

const targets = (proxy: TunnelProxy) => proxy.tunnels.map(({ target }) => target);

// Node's own socket shares its route with `fetch`, so it is the measure for `ws`.
for (const [name, settings, isProxied] of ROUTES) {
  test(`with ${name}, ws takes the route of fetch`, async (world) => {
    const { relay, port, proxy, receives } = await start(world);
    for (const socket of ["built-in", "ws"]) {
      const env = { ...settings(proxy.url, port), RESTITCH_TEST_SOCKET: socket };
      await receives(subscriber(world, relay.url, env));
      assert.deepEqual(targets(proxy), isProxied ? [`127.0.0.1:${port}`] : [], socket);
      proxy.tunnels.length = 0;
    }
  });
}

suite("ws behind a proxy", () => {
  for (const variable of ["HTTPS_PROXY", "HTTP_PROXY"]) {
    test(`wss goes through ${variable}, with the proxy's login`, async (world) => {
      const { port, proxy, receives } = await start(world);
      const tls = await secured(world, port);
      const env = { [variable]: proxy.url.replace("//", "//me:p%40ss@"), ...tls.trust };
      await receives(subscriber(world, `wss://localhost:${tls.port}`, env));
      assert.deepEqual(targets(proxy), [`localhost:${tls.port}`]);
      assert.equal(proxy.tunnels[0]!.login, `Basic ${btoa("me:p@ss")}`);
    });
  }

  test("a certificate for another name is refused in the tunnel too", async (world) => {
    const { relay, port, proxy } = await start(world);
    const tls = await secured(world, port);
    const env = { HTTPS_PROXY: proxy.url, ...tls.trust };
    const app = subscriber(world, `wss://127.0.0.1:${tls.port}`, env);
    await eventually(() => app.stderr.includes("does not match certificate"));
    assert.equal(relay.connections, 0);
  });

  test("a proxy's refusal is logged, and nothing goes around it", async (world) => {
    const { relay, proxy } = await start(world);
    proxy.status = 407;
    const app = subscriber(world, relay.url, { HTTP_PROXY: proxy.url });
    await eventually(() => app.stderr.includes("the proxy answered HTTP 407"));
    assert.equal(relay.connections, 0);
  });

  test("the process exits after a close while the proxy is silent", async (world) => {
    const { relay, proxy } = await start(world);
    proxy.status = undefined;
    const app = subscriber(world, relay.url, { HTTP_PROXY: proxy.url });
    await eventually(() => proxy.tunnels.length > 0);
    app.child.stdin.end();
    assert.equal(await app.ended(), 0);
  });
});

for (const socket of ["built-in", "ws"]) {
  test(`on Bun, the ${socket} socket follows HTTP_PROXY and NO_PROXY`, async (world) => {
    const { relay, port, proxy, receives } = await start(world);
    const env = { HTTP_PROXY: proxy.url, RESTITCH_TEST_SOCKET: socket };
    await receives(subscriber(world, relay.url, { ...env, NO_PROXY: "127.0.0.1" }, "bun"));
    assert.deepEqual(targets(proxy), []);
    await receives(subscriber(world, relay.url, env, "bun"));
    assert.deepEqual(targets(proxy), [`127.0.0.1:${port}`]);
  });
}
