// Times the page in headless Chromium. Each time ends once a frame with the result has been drawn.

import { launch } from "../../tests/page/browser.js";

const [OPENINGS, STEPS] = [5, 100];

const median = (times) => times.toSorted((a, b) => a - b)[times.length >> 1];

// These two run in the page, on its clock, which starts with the navigation.
function defineDrawn() {
  window.drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
}

async function timeActions(steps) {
  const byId = (id) => document.getElementById(id);
  const time = async (act) => {
    const start = await window.drawn();
    act();
    return (await window.drawn()) - start;
  };
  const enter = (id, value) => Object.assign(byId(id), { value }).dispatchEvent(new Event("input", { bubbles: true }));
  const stepTimes = [];
  for (let step = 0; step < steps; step++) {
    // Ten at each of ten places.
    if (step % 10 === 0) await time(() => enter("slider", Math.round((byId("slider").max * (step + 5)) / steps)));
    stepTimes.push(await time(() => byId("next").click()));
  }
  byId("show-tasks").click();
  return {
    stepTimes,
    sort: await time(() => document.querySelector("[value=waited]").click()),
    history: await time(() => document.querySelector("#task-rows button").click()),
    find: await time(() => enter("find-text", "job")),
  };
}

const browser = await launch({ viewport: { width: 1280, height: 800 } });
console.log("| Recording | Open | Step | Slowest step | Sort the tasks | Show a history | Find |\n|---|---|---|---|---|---|---|");
for (const name of ["server", "crowd"]) {
  const rounds = [];
  for (let round = 0; round < OPENINGS; round++) {
    const { page, problems } = await browser.open(`${name}.html`);
    await page.evaluate(defineDrawn);
    const open = await page.evaluate(() => window.drawn());
    const { stepTimes, sort, history, find } = await page.evaluate(timeActions, STEPS);
    if (problems.length) throw new Error(problems.join("\n"));
    rounds.push([open, median(stepTimes), Math.max(...stepTimes), sort, history, find]);
    await page.close();
  }
  const medians = rounds[0].map((_, column) => `${Math.round(median(rounds.map((round) => round[column])))} ms`);
  console.log(`| ${[name, ...medians].join(" | ")} |`);
}
await browser.close();
