// Installs the servers of the service suite ahead of it, so that no test's clock pays.
import { hasApt } from "./debian.ts";
import { installNats } from "./nats.ts";
import { installPgBouncer } from "./pgbouncer.ts";
import { installPostgres } from "./postgres.ts";

console.log(await installPostgres());
console.log(await installNats());
if (hasApt) console.log(await installPgBouncer());
