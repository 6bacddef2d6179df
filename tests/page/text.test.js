// Users' text stays text, and all text can be read.

import assert from "node:assert/strict";
import { chooseTask, find, inBrowser, read, scrollThrough } from "./support.js";

const onPage = await inBrowser();

onPage("names and marks stay text", "hostile.html", async (page) => {
  const hostile = [
    "</script><script>document.title = 'broken'</script>",
    "</ScRiPt >",
    "<!--<script>",
    "--> ]]> </style>",
    `<img src=x onerror="document.title = 'broken'">`,
    "\"'`${1}\\ \\u003c &amp;",
    "\u2028\u2029\n\r\t\0",
    "\u202etxet \u{1f980}",
    "__proto__",
    `${"W".repeat(1024)}…`,
  ];
  await page.setViewportSize({ width: 360, height: 700 });
  const running = new Set();
  for (let left = await page.getAttribute("#slider", "max"); left > 0; left--) {
    await page.keyboard.press("ArrowRight");
    const [name, overflow] = await page.evaluate(() => {
      document.getAnimations().forEach((animation) => animation.finish());
      return [document.querySelector("#running bdi")?.textContent, document.documentElement.scrollWidth - innerWidth];
    });
    if (name) running.add(name);
    assert.ok(overflow <= 0, "the page scrolls sideways");
  }
  assert.deepEqual([...running], hostile);
  assert.deepEqual((await read(page)).marks, hostile);

  await page.click("#show-tasks");
  assert.deepEqual((await scrollThrough(page, "#task-rows", "bdi")).slice(1), hostile);
  for (const [place, name] of hostile.entries()) {
    await page.goto(`${page.url().replace(/#.*/, "")}#1&view=tasks&task=${place + 2}`);
    await page.waitForSelector(`#task-rows [data-key="task ${place + 2}"][aria-current=true]`);
    assert.equal(await page.textContent("#history-name"), name);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), name);
  }
  assert.equal(await page.title(), "microtick: what the event loop did");
  assert.equal(await page.locator("script, img").count(), 2);
});

async function checkContrast(page) {
  const backgrounds = [];
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    const [background, faint] = await page.evaluate(() => {
      const luminance = (colour) => {
        const linear = colour.match(/[\d.]+/g).map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
      };
      const behind = (element) => {
        const colour = getComputedStyle(element).backgroundColor;
        return colour.startsWith("rgba") ? behind(element.parentElement) : colour;
      };
      const hasText = (element) => [...element.childNodes].some((node) => node.data?.trim());
      const isFaint = (element) => {
        const ratio = luminance(getComputedStyle(element).color) / luminance(behind(element));
        return Math.max(ratio, 1 / ratio) < 4.5;
      };
      const faint = [...document.body.querySelectorAll("*")].filter(hasText).filter(isFaint);
      return [luminance(behind(document.body)), faint.map((element) => element.outerHTML)];
    });
    assert.deepEqual(faint, []);
    backgrounds.push(background > 0.5 ? "light" : "dark");
  }
  assert.deepEqual(backgrounds, ["light", "dark"]);
}

for (const [name, sought, task] of [["mixed.html", "all queued", "listener"], ["tasks.html", "got 7", "crasher"], ["retry.html", "set 1", "writer"]]) {
  onPage(`each view of ${name} has a contrast of 4.5 to 1, in light and in dark`, name, async (page) => {
    await find(page, sought);
    await page.click("#show-slowest");
    await chooseTask(page, task);
    await page.fill("#find-text", "");
    // The views that have been left are only hidden, so this takes them in.
    await checkContrast(page);
  });
}
