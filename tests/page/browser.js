// Headless Chromium, on pages from the folder in MICROTICK_PAGES.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const FLAGS = [
  "--headless",
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export async function launch(options = {}) {
  const profile = mkdtempSync(join(tmpdir(), "microtick-chromium-"));
  const context = await chromium.launchPersistentContext(profile, {
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: FLAGS,
    // The sandbox refuses to run as root.
    chromiumSandbox: process.getuid() !== 0,
    ...options,
  });
  context.setDefaultTimeout(120_000);
  return {
    // `problems` gathers each error, dialog, and request for anything but the page itself.
    async open(name, hash = "") {
      const [page, problems] = [await context.newPage(), []];
      const url = pathToFileURL(join(process.env.MICROTICK_PAGES, name)).href;
      page.on("pageerror", (error) => problems.push(error.stack));
      page.on("console", (message) => problems.push(message.text()));
      page.on("dialog", (dialog) => (problems.push(dialog.message()), dialog.dismiss()));
      page.on("request", (request) => request.url().startsWith(url) || problems.push(request.url()));
      await page.goto(url + hash);
      return { page, problems };
    },
    async close() {
      await context.close();
      rmSync(profile, { recursive: true, maxRetries: 5 });
    },
  };
}
