import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, launch, type Page } from "puppeteer-core";
import { waitFor } from "../../../../testkit/net/wait-for.ts";

export const PATIENCE_MS = 60_000;

export const until = (condition: () => unknown) => waitFor(condition, PATIENCE_MS);

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const FLAGS = [
  "--headless",
  "--disable-gpu",
  "--disable-dev-shm-usage",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

function findChromium(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = process.env.RESTITCH_CHROMIUM || onPath.find((path) => existsSync(path));
  if (!found) throw new Error("Install Chromium, or set RESTITCH_CHROMIUM to its path.");
  return found;
}

/** A new page hides the one before it, as a tab does. */
export async function startChromium(...flags: string[]): Promise<Browser> {
  const asRoot = process.getuid?.() === 0 ? ["--no-sandbox"] : [];
  return launch({
    executablePath: findChromium(),
    // The defaults turn off timer throttling, which is under test.
    ignoreDefaultArgs: true,
    args: [...FLAGS, ...asRoot, ...flags, "about:blank"],
    defaultViewport: null,
    timeout: PATIENCE_MS,
  });
}

export async function newTab(browser: Browser): Promise<Page> {
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  return page;
}

/** Waits for the element. */
export async function textOf(page: Page, selector: string): Promise<string> {
  await page.waitForSelector(selector);
  return page.$eval(selector, (element) => element.textContent);
}
