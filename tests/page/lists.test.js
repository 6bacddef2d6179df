// Long lists, under the keyboard and as the window changes.

import assert from "node:assert/strict";
import { inBrowser, stepOf } from "./support.js";

const onPage = await inBrowser();

const settle = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

// The place of the row that has the focus, from 1, if that is in view in the list of tasks.
async function focusedRow(page) {
  await settle(page);
  return page.evaluate(() => {
    const row = document.activeElement.closest("#task-rows li");
    if (!row) return "outside the list";
    const [inner, outer] = [row, row.parentElement].map((it) => it.getBoundingClientRect());
    return inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1 ? Number(row.ariaPosInSet) : "out of view";
  });
}

onPage("keys scroll a long list, and take the focus along", "large.html", async (page) => {
  await page.click("#show-tasks");
  await page.focus("#task-rows button");
  await page.keyboard.press("PageDown");
  const stride = (await focusedRow(page)) - 1;
  assert.ok(stride > 2, `${stride}`);
  const moves = [["PageDown", 1 + 2 * stride], ["PageDown", 1 + 3 * stride], ["End", 1000], ["ArrowDown", 1000], ["ArrowUp", 999], ["PageUp", 999 - stride], ["Home", 1]];
  for (const [key, expected] of moves) {
    await page.keyboard.press(key);
    assert.deepEqual([await focusedRow(page), await stepOf(page)], [expected, 1], key);
  }
});

onPage("a row keeps the focus and its place while the wheel takes it out of view", "large.html", async (page) => {
  await page.click("#show-tasks");
  await page.focus("#task-rows button");
  await page.keyboard.press("End");
  await page.locator("#task-rows").evaluate((ol) => (ol.scrollTop = 4000));
  assert.equal(await focusedRow(page), "out of view");
  const places = await page.locator("#task-rows li").evaluateAll((rows) => rows.map((row) => Number(row.ariaPosInSet)));
  assert.deepEqual(places, places.toSorted((a, b) => a - b));
  await page.keyboard.press("ArrowUp");
  assert.equal(await focusedRow(page), 999);
});

for (const [view, list] of [["tasks", "#task-rows"], ["queues", "#macrotasks ol"], ["slowest", "#ranked-waits"]]) {
  onPage(`the list in the view ${view} fills a window that grows, and stays where it was`, "large.html", async (page) => {
    await page.click(`#show-${view}`);
    await page.locator(list).evaluate((ol) => (ol.scrollTop = 240));
    await settle(page);
    await page.setViewportSize({ width: page.viewportSize().width, height: 1800 });
    await settle(page);
    const { height, blank, top } = await page.locator(list).evaluate((ol) => ({
      height: ol.clientHeight,
      blank: ol.getBoundingClientRect().bottom - ol.lastElementChild.getBoundingClientRect().bottom,
      top: ol.scrollTop,
    }));
    assert.ok(height > 1000 && blank <= 0, `${blank} of ${height} pixels are blank`);
    assert.equal(top, 240);
  });
}
