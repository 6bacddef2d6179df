// A full recorder: a thousand tasks, and one slow turn among tens of thousands.

import assert from "node:assert/strict";
import { chooseTask, facts, find, inBrowser, read, text, texts } from "./support.js";

const onPage = await inBrowser();

onPage("100,000 events make no more elements than a few do", "large.html", async (page) => {
  assert.match(await text(page, "#notice"), /dropped the oldest 21,001 events/);
  await find(page, "the needle");
  const { running, macrotasks } = await read(page);
  assert.deepEqual(running, ["task worker 700(the needle)"]);
  assert.equal(macrotasks[0], "yield of worker 701");
  assert.equal(await text(page, "#macrotasks small"), "999");
  assert.ok((await page.locator("*").count()) < 1000);
  // What was queued before the oldest event that was kept is still shown.
  await page.keyboard.press("Home");
  assert.match(await text(page, "#macrotasks small"), /^(999|1,000)$/);
  const { width, height } = await page.locator("#overview").boundingBox();
  await page.click("#overview", { position: { x: width - 1, y: height - 4 } });
  assert.deepEqual((await read(page)).running, ["task worker 999"]);
});

onPage("the slow turn stands out in the overview, and leads to its task", "large.html", async (page) => {
  // The columns that have dark ink near the top of the turns' bars.
  const tall = await page.locator("#overview").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 22, canvas.width, 1);
    return Array.from({ length: canvas.width }, (_, x) => x).filter((x) => x > 74 && data[4 * x] < 128);
  });
  assert.ok(tall.length > 0 && tall.at(-1) - tall[0] < 4, `${tall}`);
  await page.click("#overview", { position: { x: tall[0] - 3, y: 25 } });
  assert.deepEqual((await read(page)).running, ["task worker 700(the needle)"]);

  await page.keyboard.press("Home");
  await page.click("#longest-turns button");
  await page.click("#running [data-key=task]");
  assert.equal(await text(page, "#task-rows [aria-current=true] bdi"), "worker 700");
  assert.equal(await text(page, "#history-rows [aria-current=true] .deed"), "Polled for 3.1 ms");

  await page.click("#task-columns [value=ran]");
  assert.equal((await texts(page, "#task-rows .name > bdi"))[0], "worker 700");
  await chooseTask(page, "worker 70");
  assert.equal((await facts(page, "#history-facts")).Spawned, "before the oldest event that was kept");
  assert.ok((await page.locator("*").count()) < 1500);
});
