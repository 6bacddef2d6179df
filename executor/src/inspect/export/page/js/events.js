// A search's run from start to failure, without the loop's own steps: each call on a socket, each
// timer that fires, each mark and each deviation.

import { deedOf, unanswered } from "./calls.js";
import { byId, element, line } from "./dom.js";
import { capital, clockTime, duration, firstLine, number, quoted } from "./format.js";
import { List } from "./list.js";
import { NEVER, calls, countBefore, failure, hasEvents, steps } from "./model.js";
import { shortName, unplaced } from "./names.js";
import { stepButton } from "./position.js";
import { machineOf } from "./tasks.js";

function isEvent({ verb, run }) {
  if (verb === "start") return run.label.kind === "timer";
  if (verb === "end") return run.label.ending === "panicked" && run !== failure?.run;
  return ["call", "mark", "fail"].includes(verb);
}

const events = hasEvents ? steps.filter(isEvent) : [];
const eventList = new List(byId("event-rows"));
const callsByTask = new Map();
for (const call of calls.filter(({ run }) => run?.task)) {
  if (!callsByTask.has(call.run.task)) callsByTask.set(call.run.task, []);
  callsByTask.get(call.run.task).push(call);
}

function recountTimer({ run, step }) {
  const made = callsByTask.get(run.task) ?? [];
  const latest = made[countBefore(made, (call) => call.step > step) - 1];
  const length = run.requested === NEVER ? "" : ` of ${duration(run.ready - run.requested.at)}`;
  return `Its timer${length} fires${unanswered(latest)}`;
}

function recountEvent(event) {
  switch (event.verb) {
    case "call": return capital(deedOf(event));
    case "mark": return event.isDeviation ? `A deviation: ${event.text}` : `Marks ${quoted(event.text, 120)}`;
    case "fail": return `The run fails: ${firstLine(failure.message)}`;
    case "end": return "Panics";
    default: return recountTimer(event);
  }
}

// The deviations and the failure stand out, and so does a call that takes what a deviation befell.
function toneOf(event) {
  if (event.isDeviation || event.verb === "fail") return "deviation";
  return event.sources?.some((source) => source.deviations.length) ? "affected" : "";
}

function eventRow(event, latest) {
  const { run } = event;
  const text = recountEvent(event);
  const machine = run && machineOf(run) !== null ? [element("bdi", "machine", machineOf(run)), " "] : [];
  const author = run?.task ? shortName(run.task) : run ? unplaced(run).replace(/^the /, "") : "";
  const parts = [line("figure", clockTime(event.at)), line("actor", ...machine, element("bdi", "", author)), element("span", "deed", text)];
  const face = Object.assign(stepButton(toneOf(event), event, ...parts), { title: text, ariaCurrent: event === latest });
  face.dataset.key = `event ${event.step}`;
  return element("li", "", face);
}

export function drawEvents(step) {
  const latest = countBefore(events, (it) => it.step > step.step) - 1;
  byId("event-tally").textContent = number(events.length);
  eventList.show(events, (it) => eventRow(it, events[latest]), Math.max(0, latest));
}
