import { randomUUID } from "node:crypto";
import { join } from "node:path";
import pg from "pg";
import { waitFor } from "../../net/wait-for.ts";
import { condaPackage } from "./install.ts";
import { launch } from "./launch.ts";
import type { RealServer } from "./real-server.ts";
import { unprivileged } from "./unprivileged.ts";

const VERSION = "18.6";

export interface Postgres extends RealServer {
  /** Returns the URL of a new, empty database. */
  createDatabase(): Promise<string>;
}

export const installPostgres = (): Promise<string> =>
  condaPackage("postgresql", VERSION, unprivileged.cache);

async function queryOnce(url: string, sql: string): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(sql).finally(() => client.end());
}

// Only the server crashes in a test, never the machine, so it need not wait for the disk.
const START = `
test -d data || "$1/initdb" --pgdata data --username restitch --pwfile password --auth scram-sha-256 \\
  --encoding UTF8 --no-locale --no-sync -c fsync=off || exit
exec "$1/postgres" -D data -p "$2" -c listen_addresses=127.0.0.1 -c unix_socket_directories= \\
  -c shared_buffers=32MB -c max_connections=200
`;

/** A restart is a crash: the server writes no checkpoint, and recovers from its log. */
export async function startPostgres(): Promise<Postgres> {
  const prefix = await installPostgres();
  const password = randomUUID();
  const server = await launch((port) => ({
    command: ["sh", "-c", START, "sh", join(prefix, "bin"), String(port)],
    files: { password },
    user: unprivileged.user,
    signal: "QUIT",
  }));
  const origin = `postgres://restitch:${password}@${new URL(server.url).host}`;
  const url = `${origin}/postgres`;
  const answers = () =>
    queryOnce(url, "SELECT").then(
      () => true,
      () => false,
    );
  // It listens before it takes queries.
  const ready = () => waitFor(answers, 60_000);
  await ready();
  let databases = 0;
  return {
    url,
    restart: (downMs) => server.restart(downMs).then(ready),
    stop: server.stop,
    async createDatabase() {
      const name = `app${++databases}`;
      await queryOnce(url, `CREATE DATABASE ${name}`);
      return `${origin}/${name}`;
    },
  };
}
