// A phone's screen, and fingers.

import assert from "node:assert/strict";
import { find, inBrowser, read, stepOf, text } from "./support.js";

const onPage = await inBrowser({ viewport: { width: 360, height: 640 }, isMobile: true, hasTouch: true });

// On the tour's slowest turn.
async function spotOnTimeline(page) {
  const { x, y, width, height } = await page.locator("#overview").boundingBox();
  return { x: x + width - 25, y: y + height / 2 };
}

onPage("a tap on the timeline goes to a turn", "tour.html", async (page) => {
  const { x, y } = await spotOnTimeline(page);
  await page.touchscreen.tap(x, y);
  await page.waitForSelector("#running :text('busy for 1s')");
});

onPage("a swipe that starts on the timeline scrolls the page", "tour.html", async (page) => {
  // On a busy machine the finger may rest for long enough to ask for a menu.
  await page.evaluate(() => addEventListener("contextmenu", (event) => event.preventDefault()));
  const session = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) => session.send("Input.dispatchTouchEvent", { type, touchPoints });
  const finger = await spotOnTimeline(page);
  await touch("touchStart", finger);
  for (let moved = 20; moved <= 100; moved += 20) await touch("touchMove", { x: finger.x, y: finger.y - moved });
  await touch("touchEnd");
  await page.waitForFunction(() => scrollY > 0);
  assert.equal(await stepOf(page), 1);
});

onPage("no view scrolls sideways, and a long queue shows that it goes on", "tasks.html", async (page) => {
  await page.fill("#slider", "25");
  assert.deepEqual((await read(page)).running, ["task job-3"]);
  const isFaded = (list) => page.locator(list).evaluate((ol) => getComputedStyle(ol).maskImage !== "none");
  assert.deepEqual([await isFaded("#microtasks ol"), await isFaded("#macrotasks ol")], [true, false]);
  for (const control of ["#show-slowest", "#show-tasks", "#task-rows button", "#show-queues"]) {
    await page.click(control);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, control);
  }
});

onPage("a tap on “its history” brings the history on screen", "tasks.html", async (page) => {
  await find(page, "got 3");
  await page.tap("#running [data-key=task]");
  assert.equal(await text(page, "#history-name"), "collector");
  for (const part of ["#history-name", "#history-rows [aria-current=true]"]) {
    const isSeen = await page.locator(part).evaluate((it) => {
      const { x, y, height } = it.getBoundingClientRect();
      return it.contains(document.elementFromPoint(x + 5, y + height / 2));
    });
    assert.ok(isSeen, part);
  }
});

onPage("at 320 pixels each task's name can be read", "tasks.html", async (page) => {
  await page.setViewportSize({ width: 320, height: 568 });
  await page.tap("#show-tasks");
  for (const name of ["job-12", "supervisor"]) {
    await page.fill("#find-text", name);
    const hidden = await page.locator("#task-rows .name > bdi").evaluate((it) => {
      const letters = document.createRange();
      letters.selectNodeContents(it);
      return letters.getBoundingClientRect().right - Math.min(...[it, it.parentElement].map((box) => box.getBoundingClientRect().right));
    });
    assert.ok(hidden < 0.5, `${hidden} pixels of ${name} are hidden`);
  }
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
});

onPage("at 320 pixels no event is cut short", "retry.html", async (page) => {
  await page.setViewportSize({ width: 320, height: 568 });
  await page.tap("#deviations button");
  const rows = await page.locator("#event-rows .deed").evaluateAll((all) => all.map((it) => [it.textContent, it.scrollHeight > it.clientHeight + 1]));
  assert.ok(rows.some(([said]) => said.startsWith("A deviation")));
  assert.deepEqual(rows.filter(([, isCut]) => isCut), []);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
});
