import { globSync } from "node:fs";
import { join } from "node:path";
import { debianPackage } from "./debian.ts";
import { launch } from "./launch.ts";
import type { RealServer } from "./real-server.ts";
import { unprivileged } from "./unprivileged.ts";

export const installPgBouncer = (): Promise<string> =>
  debianPackage("pgbouncer", unprivileged.cache);

// It resets a connection after every transaction, so nothing can lean on a session's state.
const config = (port: number, database: URL) => `
[databases]
* = host=127.0.0.1 port=${database.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 3
server_reset_query_always = 1
`;

/** PgBouncer with transaction pooling. Its `url` leads to the same database. It needs `apt-get`. */
export async function startPgBouncer(databaseUrl: string): Promise<RealServer> {
  const prefix = await installPgBouncer();
  const libraries = globSync(join(prefix, "usr/lib/*-linux-*")).join(":");
  const url = new URL(databaseUrl);
  const server = await launch((port) => ({
    command: [
      "env",
      `LD_LIBRARY_PATH=${libraries}`,
      join(prefix, "usr/sbin/pgbouncer"),
      "pool.ini",
    ],
    files: { "pool.ini": config(port, url), "users.txt": `"${url.username}" "${url.password}"\n` },
    user: unprivileged.user,
  }));
  url.port = new URL(server.url).port;
  return { ...server, url: url.href };
}
