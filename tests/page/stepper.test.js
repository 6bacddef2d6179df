// The step-through page, used as a person would. The pages come from the tour and from
// tests/tests/inspect/page.rs.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./browser.js";

const browser = await launch();
after(() => browser.close());

// A test of one page, which must raise no error and load nothing.
function onPage(title, name, body) {
  test(title, async () => {
    const { page, problems } = await browser.open(name);
    await body(page);
    assert.deepEqual(problems, []);
    await page.close();
  });
}

// The text of each panel. A card is its title, and the marks that it makes in brackets.
const read = (page) =>
  page.evaluate(() => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    const name = (card) => {
      const marks = card.querySelector(".marks")?.textContent.replace(/^marks |[“”\u2068\u2069]/g, "");
      return card.querySelector(".title").textContent + (marks ? `(${marks})` : "");
    };
    const panels = ["running", "microtasks", "macrotasks", "pending"];
    return {
      ...Object.fromEntries(panels.map((panel) => [panel, all(`#${panel} .card`).map(name)])),
      marks: all("#marks button").map((mark) => mark.textContent),
    };
  });

const text = async (page, selector) =>
  (await page.textContent(selector)).replace(/[\u2068\u2069]/g, "").replaceAll("\u00a0", " ");

async function find(page, wanted) {
  await page.fill("#find input", wanted);
  await page.keyboard.press("Enter");
  await page.locator("#find input").blur();
}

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
  const step = async () => Number((await text(page, "#position")).match(/step (\d+)/)[1]);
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
    assert.equal(await step(), expected, `${move}`);
  }
  await page.waitForURL(/#14$/);
  await page.reload();
  assert.equal(await text(page, "#phases [aria-current]"), "One macrotask");
  assert.match(await text(page, "#what"), /^Turn 2 starts: the timer from scenes.rs:\d+ runs.$/);
});

onPage("the longest turn is a click away, with what it held up", "tour.html", async (page) => {
  await page.click("#longest button >> nth=0");
  assert.deepEqual((await read(page)).running, ["callback(work, busy for 1s)"]);
  await page.click("#next-turn");
  assert.match(await text(page, "#running dl"), /Waited1 s/);
});

for (const name of ["tour.html", "mixed.html"]) {
  onPage(`every step of ${name} is explained`, name, async (page) => {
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
  assert.equal(await page.title(), "microtick: what the event loop did");
  assert.equal(await page.locator("script, img").count(), 2);
});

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
  const { width } = await page.locator("#overview").boundingBox();
  await page.click("#overview", { position: { x: width - 1, y: 30 } });
  assert.deepEqual((await read(page)).running, ["task worker 999"]);
});

onPage("an empty recording says so", "empty.html", async (page) => {
  assert.match(await text(page, "#notice"), /^Nothing happened/);
  await page.keyboard.press("ArrowRight");
});

onPage("text has a contrast of 4.5 to 1, in light and in dark", "mixed.html", async (page) => {
  await find(page, "all queued");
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
});
