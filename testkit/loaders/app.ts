import { execFile } from "node:child_process";
import { cpSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

const HERE = import.meta.dirname;
/** Below this folder's node_modules, so that each app finds its tool there. */
const WORK = join(HERE, "target");
const TIMEOUT_MS = 240_000;

/** Written by xtask/suites/browser.sh. */
export const TARBALL = join(WORK, "restitch.tgz");

/** By their paths, since both call their program `vite`. */
export const VITE = join(HERE, "node_modules/vite/bin/vite.js");
export const VITE_7 = join(HERE, "node_modules/vite7/bin/vite.js");

Object.assign(process.env, {
  PATH: join(HERE, "node_modules/.bin") + delimiter + process.env.PATH,
  // Nothing here may report home or look for updates.
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  DENO_NO_UPDATE_CHECK: "1",
  DO_NOT_TRACK: "1",
  NEXT_TELEMETRY_DISABLED: "1",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_WRITE_LOGS: "false",
  npm_config_update_notifier: "false",
  NO_COLOR: "1",
});

export interface App {
  folder: string;
  /** Resolves with the standard output, and rejects with all output if the program fails. */
  run(program: string, ...args: string[]): Promise<string>;
}

export function appIn(folder: string): App {
  return {
    folder,
    async run(program, ...args) {
      const options = { cwd: folder, timeout: TIMEOUT_MS };
      const { stdout } = await promisify(execFile)(program, args, options).catch((error) => {
        throw new Error(`${error.message}\n${error.stdout}`);
      });
      return stdout.trim();
    },
  };
}

/** A fresh copy of `apps/<template>` with the tarball installed. */
export async function installApp(template: string, name: string = template): Promise<App> {
  const app = appIn(join(WORK, name));
  rmSync(app.folder, { recursive: true, force: true });
  cpSync(join(HERE, "apps", template), app.folder, { recursive: true });
  for (const file of ["receive.js", "page.js"]) {
    cpSync(join(HERE, "apps", file), join(app.folder, file));
  }
  writeFileSync(
    join(app.folder, "package.json"),
    JSON.stringify({ private: true, type: "module" }),
  );
  await app.run("npm", "install", "--offline", "--no-audit", "--no-package-lock", TARBALL);
  return app;
}
