// The list of tasks, their histories, and the slowest turns and longest waits.

import assert from "node:assert/strict";
import { chooseTask, facts, find, historyOf, inBrowser, read, scrollThrough, text, texts } from "./support.js";

const onPage = await inBrowser();

const names = (page) => scrollThrough(page, "#task-rows", "bdi");

onPage("the list has every task, and each column sorts it", "tasks.html", async (page) => {
  await page.click("#show-tasks");
  const jobs = Array.from({ length: 12 }, (_, place) => `job-${place + 1}`);
  const rest = ["reader", "crasher", "stillborn", "stuck", "supervisor", "doomed", "late"];
  assert.deepEqual(await names(page), ["elder", "block_on", "collector", ...jobs, ...rest]);
  const firsts = [["ran", ["job-7"]], ["waited", ["job-8", "job-9"]], ["polls", ["collector", "block_on"]], ["spawned", ["elder"]], ["spawned", ["late", "doomed"]]];
  for (const [column, expected] of firsts) {
    await page.click(`#task-columns [value=${column}]`);
    assert.deepEqual((await names(page)).slice(0, expected.length), expected, column);
  }
});

onPage("a history has the spawn, each wake with its cause, each poll and each mark", "tasks.html", async (page) => {
  await chooseTask(page, "job-7");
  const life = ["Spawned by block_on's future", "Polled for 0 ms", "Awaits a timer for 70 ms from now", "Woken by its timer", "Polled for 25 ms", "Returned"];
  assert.deepEqual(await historyOf(page), life);
  await page.click("#history-rows :text('Woken by')");
  assert.equal(await text(page, "#what"), "The timer of task “job-7” wakes that task.");

  await chooseTask(page, "job-8");
  assert.equal((await facts(page, "#history-facts"))["In all"], "2 polls, which ran for 0 ms and waited for 15 ms");

  await chooseTask(page, "collector");
  const round = (job) => [`Woken by task “job-${job}”, through a channel`, "Polled for 0 ms", `Marks “got ${job}”`];
  const rounds = Array.from({ length: 12 }, (_, place) => round(place + 1)).flat();
  assert.deepEqual(await historyOf(page), [...life.slice(0, 2), ...rounds, "Returned"]);
  await page.click("#history-facts .link >> nth=0");
  assert.equal(await text(page, "#history-name"), "block_on");
});

onPage("a history tells how the task ended, or what it still waits for", "tasks.html", async (page) => {
  const ends = [
    ["job-1", "returned", "Returned, at 10 ms"],
    ["crasher", "panicked", "Panicked, at 0 ms"],
    ["doomed", "aborted", "Aborted by block_on's future, at 200 ms"],
    ["stillborn", "aborted", "Aborted before it started, at 0 ms"],
    ["late", "never started", "Never started: it is still in the queue"],
    ["stuck", "waiting", "Still waits for a message from a channel"],
    ["supervisor", "waiting", "Still waits for a timer that is due in 800 ms or task “stuck”"],
    ["elder", "waiting", "Still waits for something that the recorder did not see"],
  ];
  for (const [name, ...expected] of ends) {
    await chooseTask(page, name);
    assert.deepEqual([await text(page, "#task-rows .fate"), (await facts(page, "#history-facts")).End], expected, name);
  }
});

onPage("channels, files, jobs and children are named as causes", "causes.html", async (page) => {
  const wakes = {
    listener: "Woken by its child's pipe",
    parent: "Woken by its child's exit",
    producer: "Woken by task “consumer”, by making room in a channel",
    consumer: "Woken by task “producer”, through a channel",
    reader: "Woken by its file operation",
    spawn_blocking: "Woken by its blocking job",
  };
  for (const [name, wake] of Object.entries(wakes)) {
    await chooseTask(page, name);
    assert.equal((await historyOf(page)).findLast((deed) => deed.startsWith("Woken")), wake);
  }
});

onPage("a child that was dropped is the loop's to wait for", "orphan.html", async (page) => {
  await chooseTask(page, "parent");
  assert.deepEqual(await historyOf(page), ["Spawned by code outside the loop", "Polled for 0 ms"]);
  await page.click("#history-rows :text('Polled')");
  await page.click("#next");
  assert.equal(await text(page, "#what"), "Task “parent” drops a child that has not exited.");
});

onPage("a simulation shows its machines and its deviations", "simulation.html", async (page) => {
  assert.match(await page.getAttribute("#overview", "aria-label"), /lanes for test, store, client$/);
  await page.click("#show-queues");
  await page.click("#deviations button");
  assert.match(await text(page, "#what"), /^A deviation: a read .* was short: 1 of 2 bytes.$/);
  assert.equal(await text(page, "#running .machine"), "client");
  await page.click("#show-tasks");
  assert.deepEqual(await texts(page, "#task-rows .machine"), ["test", "store", "client", "client", "store"]);
  await find(page, "store");
  assert.deepEqual(await names(page), ["main", "compactor"]);
  assert.deepEqual(await texts(page, "#task-rows .fate"), ["dropped", "dropped"]);
});

onPage("the slowest turn is a click away, with what it held up", "tour.html", async (page) => {
  await page.click("#longest-turns button");
  assert.deepEqual((await read(page)).running, ["callback(work, busy for 1s)"]);
  await page.click("#next-turn");
  assert.equal((await facts(page, "#running")).Waited, "1 s");
});

onPage("the longest waits are ranked, and each leads to what it waited behind", "tasks.html", async (page) => {
  await page.click("#show-slowest");
  assert.match((await texts(page, "#ranked-turns li")).join(), /^25 msTurn \d+: task “job-7” took 25 ms$/);
  assert.deepEqual(await texts(page, "#ranked-waits li"), ["15 msThe timer of task “job-8”", "5 msThe timer of task “job-9”"]);
  await page.click("#ranked-waits button");
  assert.equal((await facts(page, "#running")).Behind, "task “job-7”");
  await page.click("#running [data-key=blocker]");
  assert.equal(await text(page, "#what"), "Task “job-7” resumes.");
});

onPage("a history has the whole of a late timer's wait, and what it was behind", "late.html", async (page) => {
  await chooseTask(page, "sleeper");
  assert.deepEqual((await historyOf(page)).filter((deed) => deed.includes("wait of")), [
    "Polled for 0 ms, after a wait of 407 ms behind task “hog”",
    "Polled for 0 ms, after a wait of 60 ms behind task “piglet 21” and 2 shorter runs",
  ]);
  await page.click("#history-rows :text('407')");
  await page.click("#show-queues");
  assert.equal((await facts(page, "#running")).Waited, "407 ms");
  await page.click("#running [data-key=blocker]");
  assert.equal(await text(page, "#what"), "Task “hog” resumes.");
});
