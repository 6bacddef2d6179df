// Headless Chromium, and a loopback server for the wasm bundles in target/web.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";
import { chromium } from "playwright-core";

const BUNDLES = new URL("../../target/web/", import.meta.url);
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };
const BLANK = '<!doctype html><link rel="icon" href="data:,"><button>Click</button>';

// `routes` has a handler for each further path.
export async function launch(routes = {}) {
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://127.0.0.1").pathname;
    if (path in routes) return routes[path](response);
    const body = path === "/" ? BLANK : await readFile(new URL(`.${path}`, BUNDLES)).catch(() => {});
    response.writeHead(body ? 200 : 404, { "content-type": TYPES[extname(path)] ?? "text/html" });
    response.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  // Playwright's own flags keep it from the network.
  const browser = await chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-quic", "--enable-unsafe-swiftshader"],
    chromiumSandbox: process.getuid() !== 0,
  });
  return {
    version: browser.version(),
    // `errors` gathers the console's errors and the uncaught exceptions.
    async open(path = "/", options = {}) {
      const [page, errors] = [await browser.newPage(options), []];
      page.setDefaultTimeout(120_000);
      page.on("pageerror", (error) => errors.push(`uncaught: ${error.message}`));
      page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
      await page.goto(`http://127.0.0.1:${server.address().port}${path}`);
      return { page, errors };
    },
    async close() {
      await browser.close();
      server.closeAllConnections();
      server.close();
    },
  };
}
