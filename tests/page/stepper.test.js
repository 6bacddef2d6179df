// Stepping, and what each step shows.

import assert from "node:assert/strict";
import { facts, find, inBrowser, read, scrollThrough, stepOf, text, texts } from "./support.js";

const onPage = await inBrowser();

// Running | microtask queue | macrotask queue | pending | marks so far
const FIRST_SCENE = `
  block_on's future(1 7) |              |                   |                   |
  block_on's future(1 7) |              |                   |                   | 1
  block_on's future(1 7) |              |                   | timer(2)          | 1
  block_on's future(1 7) | microtask(6) |                   | timer(2)          | 1
  block_on's future(1 7) | microtask(6) |                   | timer(2)          | 1 7
                         | microtask(6) |                   | timer(2)          | 1 7
  microtask(6)           |              |                   | timer(2)          | 1 7
  microtask(6)           |              |                   | timer(2) timer(3) | 1 7
  microtask(6)           |              |                   | timer(2) timer(3) | 1 7 6
                         |              |                   | timer(2) timer(3) | 1 7 6
                         |              | timer(2)          | timer(3)          | 1 7 6
                         |              | timer(2) timer(3) |                   | 1 7 6
  timer(2)               |              | timer(3)          |                   | 1 7 6
  timer(2)               |              | timer(3)          |                   | 1 7 6 2
                         |              | timer(3)          |                   | 1 7 6 2
  timer(3)               |              |                   |                   | 1 7 6 2
  timer(3)               |              |                   |                   | 1 7 6 2 3
  timer(3)               |              |                   | timer(4)          | 1 7 6 2 3
  timer(3)               | microtask(5) |                   | timer(4)          | 1 7 6 2 3
                         | microtask(5) |                   | timer(4)          | 1 7 6 2 3
  microtask(5)           |              |                   | timer(4)          | 1 7 6 2 3
  microtask(5)           |              |                   | timer(4)          | 1 7 6 2 3 5
                         |              |                   | timer(4)          | 1 7 6 2 3 5
                         |              | timer(4)          |                   | 1 7 6 2 3 5
  timer(4)               |              |                   |                   | 1 7 6 2 3 5
  timer(4)               |              |                   |                   | 1 7 6 2 3 5 4
                         |              |                   |                   | 1 7 6 2 3 5 4`
  .split("\n")
  .slice(1)
  .map((row) => row.split("|").map((cell) => cell.trim()));

async function row(page) {
  const { running, microtasks, macrotasks, pending, marks } = await read(page);
  // The first mark is the scene's title.
  return [running, microtasks, macrotasks, pending, marks.slice(1)].map((cell) => cell.join(" "));
}

onPage("1 7 6 2 3 5 4, forwards by key and backwards by button", "tour.html", async (page) => {
  for (const expected of FIRST_SCENE) {
    await page.keyboard.press("ArrowRight");
    assert.deepEqual(await row(page), expected);
  }
  for (const expected of [...FIRST_SCENE].reverse()) {
    assert.deepEqual(await row(page), expected);
    await page.click("#previous");
  }
  assert.match(await text(page, "#position"), /step 1 of/);
});

onPage("turns, ends, the slider and the address all move the stepper", "tour.html", async (page) => {
  const moves = [
    [() => page.keyboard.press("ArrowLeft"), 1],
    [() => page.click("#next"), 2],
    [() => page.click("#next-turn"), 14],
    [() => page.keyboard.press("Shift+ArrowRight"), 17],
    [() => page.click("#previous-turn"), 14],
    [() => page.click("#running .link"), 4],
    [() => page.click("#pending .card button"), 14],
    [() => page.fill("#slider", "9"), 9],
    [() => page.keyboard.press("ArrowRight"), 10],
    [() => page.keyboard.press("End"), Number(await page.getAttribute("#slider", "max"))],
    [() => page.keyboard.press("Home"), 1],
    [() => page.click(".chip >> nth=2"), 14],
  ];
  for (const [move, expected] of moves) {
    await move();
    assert.equal(await stepOf(page), expected, `${move}`);
  }
  await page.waitForURL(/#14$/);
  await page.reload();
  assert.equal(await text(page, "#phases [aria-current]"), "One macrotask");
  assert.match(await text(page, "#what"), /^Turn 2 starts: the timer from scenes.rs:\d+ runs.$/);
});

const SIMULATIONS = ["simulation.html", "retry.html", "stream.html", "datagrams.html", "unix.html"];
for (const name of ["tour.html", "mixed.html", "tasks.html", "causes.html", ...SIMULATIONS]) {
  onPage(`every step of ${name} is explained`, name, async (page) => {
    await page.click("#show-queues");
    const stories = await page.evaluate(() =>
      Array.from({ length: document.getElementById("slider").max }, () => {
        const told = ["what", "why"].map((id) => document.getElementById(id).textContent);
        const whole = document.querySelector("main").textContent;
        document.getElementById("next").click();
        return [...told, whole];
      }),
    );
    assert.ok(stories.length > 30);
    for (const [what, why, whole] of stories) {
      assert.match(`${what} ${why}`, /^\S.{10,} \S.{10,}\.$/);
      assert.doesNotMatch(whole, /undefined|NaN|null|Infinity/);
    }
  });
}

onPage("priorities, next_tick, sockets, frames and cancelled timers", "mixed.html", async (page) => {
  await find(page, "all queued");
  const before = await read(page);
  // A microtask queued this next_tick callback, so it waits for the queue to run dry.
  assert.deepEqual(before.microtasks, ["microtask(microtask)", "next_tick callback(tick)"]);
  assert.deepEqual(before.macrotasks, ["callback(first)", "callback(last)"]);
  assert.match(before.pending.join(), /^timer,timer,socket \d+ of listener,frame callback$/);
  assert.match(await text(page, "#pending ol"), /due in 30 ms.*never due/);
  await page.click("#next");
  assert.match(await text(page, "#what"), /is cancelled/);
  assert.equal((await read(page)).pending.length, 3);
});

onPage("every entry of a long queue can be seen", "tasks.html", async (page) => {
  await find(page, "collector");
  const jobs = Array.from({ length: 12 }, (_, place) => `task job-${place + 1}`);
  assert.deepEqual(await scrollThrough(page, "#microtasks ol", ".title"), [...jobs, "task reader"]);
  await page.click("#microtasks .card:has-text('reader') button");
  assert.equal(await text(page, "#what"), "Task “reader” runs.");
});

onPage("an aborted task is dropped, and is not said to run", "tasks.html", async (page) => {
  await find(page, "doomed");
  await page.click("#find-next");
  assert.equal(await text(page, "#what"), "Task “doomed” is dropped.");
  assert.deepEqual((await read(page)).running, ["aborted task doomed"]);
  assert.deepEqual(Object.keys(await facts(page, "#running")), ["Aborted by", "Waited", "Dropped in", "Task"]);
  await page.click("#running [data-key=cause]");
  assert.equal(await text(page, "#what"), "block_on's future aborts task “doomed”.");
});

onPage("each mark names its task", "tasks.html", async (page) => {
  await page.keyboard.press("End");
  assert.deepEqual(await texts(page, "#marks .author"), Array(12).fill("collector"));
});

onPage("a mark that no task made names its callback", "tour.html", async (page) => {
  await page.fill("#slider", "15");
  const authors = (await texts(page, "#marks .author")).map((author) => author.replace(/:\d+$/, ""));
  assert.deepEqual(authors, ["outside the loop", "block_on", "block_on", "microtask from scenes.rs", "timer from scenes.rs"]);
});

onPage("an empty recording says so", "empty.html", async (page) => {
  assert.match(await text(page, "#notice"), /^Nothing happened/);
  await page.keyboard.press("ArrowRight");
});
