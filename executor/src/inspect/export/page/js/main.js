// Starting the page, and drawing it again after each move.

import { drawBoard } from "./board.js";
import { sentVerb, takenVerb } from "./calls.js";
import { callLink, glide } from "./cards.js";
import { drawControls, startControls } from "./controls.js";
import { byId, element, keepingFocus } from "./dom.js";
import { drawEvents } from "./events.js";
import { drawFind, startFind } from "./find.js";
import { capital, clockTime, count, duration, number, shortPlace } from "./format.js";
import { deviations, dropped, failure, isMacrotask, isVirtual, ran, span, steps } from "./model.js";
import { subject } from "./names.js";
import { drawOverview, placeCursor, startOverview } from "./overview.js";
import { followPosition, position, stepButton } from "./position.js";
import { phaseAt, stateAt } from "./queues.js";
import { drawSlowest, startSlowest } from "./slowest.js";
import { tell } from "./story.js";
import { drawStrip } from "./strip.js";
import { drawHistory } from "./task-history.js";
import { arrangeTasks, drawTaskList, startTaskList } from "./task-list.js";
import { machines, tasks } from "./tasks.js";

const LISTED_DEVIATIONS = 100;
const LINKED_CALLS = 3;

// Links to the calls that sent what a call takes, or that take what it sends.
function otherEnds({ sources = [], takers = [] }) {
  const others = sources.length ? sources : takers;
  if (!others.length) return [];
  const verb = sources.length ? sentVerb(sources[0]) : takenVerb(takers[0].sources[0]);
  const links = others.slice(0, LINKED_CALLS).map((call, place) => callLink(`other end ${place}`, call));
  if (others.length > LINKED_CALLS) links.push(count(others.length - LINKED_CALLS, "more call"));
  return [`${capital(verb)} by `, ...links.flatMap((link) => [" and ", link]).slice(1)];
}

function drawStory(step, state) {
  [byId("what").textContent, byId("why").textContent] = tell(step, state);
  byId("other-ends").replaceChildren(...otherEnds(step));
  byId("story").className = step.isDeviation || step === failure ? "deviation" : (step.run?.label.queue ?? "");
  const phase = phaseAt(step, state);
  [...byId("phases").children].forEach((item, other) => (item.ariaCurrent = other === phase ? "step" : null));
}

// What depends on the step is always drawn, and the rest only if it has changed since `before`.
function draw(before) {
  const { place, view, task } = position;
  const [step, isNewTask, isNewView] = [steps[place], task !== before.task, view !== before.view];
  const state = stateAt(step);
  drawControls(step);
  drawFind(step);
  drawStory(step, state);
  if (isNewTask) drawOverview(task);
  placeCursor(step);
  drawStrip(step, state);
  if (view === "events") drawEvents(step);
  if (view === "queues") drawBoard(step, state);
  if (view === "tasks") drawHistory(step);
  if (view === "tasks" && (isNewView || isNewTask)) drawTaskList();
  if (view === "slowest" && isNewView) drawSlowest();
}

const drawAll = () => keepingFocus(() => draw({}));

function drawMove(before) {
  const isOneStep = Math.abs(position.place - before.place) === 1 && position.view === before.view;
  const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;
  keepingFocus(() => (isOneStep && !isCalm ? glide(() => draw(before)) : draw(before)));
}

function showFailure() {
  const { at, run, location, message } = failure;
  const where = run ? `, in ${subject(run)}${location ? `, at ${shortPlace(location)}` : ""}` : "";
  byId("failure").hidden = false;
  byId("failure").querySelector("h2").append(stepButton("link", failure, `The run failed at ${clockTime(at)}${where}`));
  byId("failure").querySelector("pre").textContent = message;
}

function summarize() {
  const macrotasks = ran.filter(isMacrotask).length;
  const parts = [count(macrotasks, "macrotask"), count(ran.length - macrotasks, "microtask")];
  if (machines.length) parts.push(count(machines.length, "machine"));
  byId("summary").textContent = [...parts, `${duration(span.length)} on the ${isVirtual ? "virtual" : "real"} clock`].join(" · ");
  byId("show-tasks").append(" ", element("small", "", number(tasks.length)));

  byId("notice").hidden = !dropped && steps.length > 0;
  if (dropped) byId("notice").append(`The recorder was full, so it dropped the oldest ${count(dropped, "event")}. Recorder::start_with_capacity keeps more.`);
  else byId("notice").append("Nothing happened while the recorder was on. Start it before the loop runs, and finish it afterwards.");

  if (failure) showFailure();
  const link = (mark) => element("li", "", stepButton("link", mark, `At ${clockTime(mark.at)}, ${mark.text}`));
  byId("deviations").hidden = !deviations.length;
  byId("deviations").querySelector("ol").append(...deviations.slice(0, LISTED_DEVIATIONS).map(link));
}

function start() {
  summarize();
  if (!steps.length) return document.querySelectorAll("main, footer, #find").forEach((part) => part.remove());
  startControls();
  startOverview();
  startSlowest();
  startTaskList();
  startFind(() => {
    arrangeTasks();
    drawFind(steps[position.place]);
    if (position.view === "tasks") drawTaskList(0);
  });
  followPosition(drawMove);
  // Lists see to their own height. A phone changes that as it scrolls, and none should go back to its start.
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && drawAll());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
}

start();
