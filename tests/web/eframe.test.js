// The eframe example, by its pixels. It leaves its last picture in target/web/printers.png.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { launch } from "./browser.js";

const PICTURE = fileURLToPath(new URL("../../target/web/printers.png", import.meta.url));
const PRINT = [40, 28];

// Runs in the page. Goes down a column of the picture, and counts the bars of a job that is done.
async function countGreenBars(png) {
  const image = await createImageBitmap(await (await fetch(`data:image/png;base64,${png}`)).blob());
  const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
  canvas.drawImage(image, 0, 0);
  const { data } = canvas.getImageData(300, 0, 1, image.height);
  const isGreen = (y) => data.slice(4 * y, 4 * y + 3).join() === "144,238,144";
  return Array.from({ length: image.height }, (_, y) => isGreen(y) && !isGreen(y - 1)).filter(Boolean).length;
}

test("the eframe example's tasks run and repaint with no input", { timeout: 300_000 }, async (context) => {
  const browser = await launch();
  context.after(() => browser.close());
  const { page, errors } = await browser.open("/index.html", { viewport: { width: 420, height: 280 } });
  const frames = () => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  const greenBars = async () =>
    page.evaluate(countGreenBars, (await page.screenshot({ path: PICTURE })).toString("base64"));
  // eframe sizes the canvas just before its first frame.
  await page.waitForFunction(() => document.querySelector("canvas").width === 420);
  await frames();
  assert.equal(await greenBars(), 0);

  for (let job = 0; job < 3; job++) {
    await page.mouse.click(...PRINT);
    await frames();
  }
  // An unoptimised egui can rightly be reported for a long turn, on a busy machine.
  const faults = () => errors.filter((error) => !error.startsWith("microtick: long turn"));
  // The third has to wait for a printer.
  while ((await greenBars()) < 3) assert.deepEqual(faults(), []);
  assert.deepEqual(faults(), []);
});
