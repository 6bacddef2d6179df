// Find, the keyboard's focus, and the browser's history.

import assert from "node:assert/strict";
import { find, inBrowser, read, stepOf, text, texts } from "./support.js";

const onPage = await inBrowser();

const reaches = (page, step) => page.waitForFunction((step) => document.getElementById("slider").value === `${step}`, step);

onPage("an exact Find tells job-1 from job-10, and counts", "tasks.html", async (page) => {
  await page.fill("#find-text", "JOB-1");
  assert.equal(await text(page, "#found"), "8 found");
  await page.check("#exact");
  assert.equal(await text(page, "#found"), "none");
  await page.fill("#find-text", "job-1");
  assert.equal(await text(page, "#found"), "2 found");
  await page.click("#show-tasks");
  assert.deepEqual(await texts(page, "#task-rows .name > bdi"), ["job-1"]);
});

onPage("next and previous go round the matches", "tasks.html", async (page) => {
  await page.fill("#find-text", "got 1");
  const moves = [
    [() => page.press("#find-text", "Enter"), "1 of 4", "got 1"],
    [() => page.click("#find-next"), "2 of 4", "got 10"],
    [() => page.click("#find-previous"), "1 of 4", "got 1"],
    [() => page.press("#find-text", "Shift+Enter"), "4 of 4", "got 12"],
    [() => page.keyboard.press("Enter"), "1 of 4", "got 1"],
  ];
  for (const [move, ...expected] of moves) {
    await move();
    assert.deepEqual([await text(page, "#found"), (await read(page)).marks.at(-1)], expected, `${move}`);
  }
});

onPage("arrow keys edit Find's text, and after Enter they step", "tasks.html", async (page) => {
  for (const key of ["/", "g", "t", "ArrowLeft", "o"]) await page.keyboard.press(key);
  assert.deepEqual([await page.inputValue("#find-text"), await stepOf(page)], ["got", 1]);
  await page.keyboard.press("Enter");
  const found = await stepOf(page);
  await page.keyboard.press("ArrowRight");
  assert.equal(await stepOf(page), found + 1);
});

onPage("the focus stays in the step while causes are followed by key", "tasks.html", async (page) => {
  const focused = () => page.evaluate(() => document.activeElement.dataset.key ?? document.activeElement.id);
  await find(page, "got 3");
  await page.focus("#running [data-key=cause]");
  const trail = [
    ["Task “job-3” wakes task “collector”, through a channel.", "cause"],
    ["The timer of task “job-3” wakes that task.", "cause"],
    ["Task “job-3” awaits a timer for 30 ms from now.", "cause"],
    // Nothing caused this one.
    ["block_on's future spawns task “job-3”.", "story"],
  ];
  for (const expected of trail) {
    await page.keyboard.press("Enter");
    assert.deepEqual([await text(page, "#what"), await focused()], expected);
  }
});

onPage("Back undoes a jump, and a link opens the same step and task", "tasks.html", async (page) => {
  await find(page, "got 3");
  await page.keyboard.press("ArrowLeft");
  const effect = await stepOf(page);
  await page.click("#running [data-key=cause]");
  const cause = await stepOf(page);
  assert.ok(cause < effect);
  await page.evaluate(() => history.back());
  await reaches(page, effect);
  await page.evaluate(() => history.forward());
  await reaches(page, cause);

  await page.click("#running [data-key=task]");
  const other = await page.context().newPage();
  await other.goto(await page.evaluate(() => location.href));
  assert.deepEqual([await stepOf(other), await text(other, "#history-name")], [cause, "job-3"]);
  assert.ok(await other.isVisible("#history"));
  await other.close();
});

onPage("a link to what is not there opens the nearest step", "tasks.html", async (page) => {
  await page.evaluate(() => (location.hash = "999999&view=none&task=999"));
  await reaches(page, await page.getAttribute("#slider", "max"));
  assert.ok(await page.isVisible("#queues"));
  await page.evaluate(() => (location.hash = "nonsense"));
  await reaches(page, 1);
});

onPage("Find ignores the spaces round its text", "tasks.html", async (page) => {
  await page.click("#show-tasks");
  await find(page, "job-1 ");
  assert.deepEqual([await text(page, "#found"), await texts(page, "#task-rows .name > bdi")], ["1 of 2", ["job-1"]]);
  await find(page, " job-1 ", { exact: false });
  assert.deepEqual(await texts(page, "#task-rows .name > bdi"), ["job-1", "job-10", "job-11", "job-12"]);
  await find(page, " ");
  assert.equal(await text(page, "#found"), "");
});

onPage("a double click on a chip goes to that chip's run", "tasks.html", async (page) => {
  await find(page, "job-3");
  await page.dblclick(".chip:has-text('job-7')");
  assert.equal(await text(page, "#what"), "Task “job-7” runs.");
});
