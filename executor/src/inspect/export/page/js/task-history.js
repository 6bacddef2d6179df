// One task's life: where it came from, all that happened to it, and how it ended.

import { deedOf } from "./calls.js";
import { byId, definitions, element, line } from "./dom.js";
import { capital, clockTime, count, duration, firstLine, quoted, shortPlace } from "./format.js";
import { List } from "./list.js";
import { countBefore, dropped, end, runsById, steps, tookOf } from "./model.js";
import { VIAS, causer, ownName, shortName, subject, taskName, waker } from "./names.js";
import { position, stepButton, taskButton } from "./position.js";
import { delayOf, isForever } from "./story.js";
import { fateOf, isPoll, isTaskCode, onlyDrops, tasksByNumber } from "./tasks.js";
import { holdUpOf, wholeWaitOf } from "./waits.js";

const ENDINGS = { returned: "Returned", panicked: "Panicked", aborted: "Aborted", dropped: "Dropped" };
const LISTED_WAITS = 5;

const historyList = new List(byId("history-rows"));
let [historyOf, historySteps] = [null, []];

// Whether a step belongs in the history. The macrotasks that wake the task show as its wakes.
function concerns(task, { verb, run }) {
  if (verb === "queue" && run.label.kind === "spawn" && runsById.get(run.cause)?.task === task) return true;
  if (run?.task !== task) return false;
  if (!isTaskCode(run)) return ["request", "cancel"].includes(verb) || (verb === "queue" && run.label.kind === "yield");
  return verb === "end" || verb === "cancel" ? run === task.last && !onlyDrops(run) : true;
}

function recountQueue(task, run) {
  if (run.task !== task) return `Spawns ${subject(run)}`;
  if (!isPoll(run)) return run.label.via ? `Waits for ${ownName(run)}` : "Yields to the loop";
  if (run.label.kind === "spawn") return `Spawned by ${causer(run)}`;
  return `${run.label.via === "abort" ? "Aborted" : "Woken"} by ${waker(run)}`;
}

function recountPoll(run) {
  const [wait, holdUp] = [wholeWaitOf(run), holdUpOf(run)];
  return `Polled for ${duration(tookOf(run))}${wait ? `, after a wait of ${duration(wait)}` : ""}${holdUp ? ` behind ${holdUp.text}` : ""}`;
}

function recount(task, step) {
  const { verb, run, text, isDeviation } = step;
  switch (verb) {
    case "queue": return recountQueue(task, run);
    case "start": return onlyDrops(run) ? "Dropped, with no poll" : recountPoll(run);
    case "call": return capital(deedOf(step));
    case "fail": return `Fails the run: ${firstLine(step.message)}`;
    case "mark": return isDeviation ? `A deviation: ${text}` : `Marks ${quoted(text, 120)}`;
    case "request": return run.label.kind === "timer" ? `Awaits a timer ${delayOf(run)}` : `Waits for ${ownName(run)}`;
    default: return ENDINGS[run.label.ending] ?? `No longer waits for ${ownName(run)}`;
  }
}

function historyRow(task, step, latest) {
  const text = recount(task, step);
  const face = stepButton(step.verb, step, line("figure", clockTime(step.at)), element("span", "deed", text));
  Object.assign(face, { title: text, ariaCurrent: step === latest });
  face.dataset.key = `step ${step.step}`;
  return element("li", "", face);
}

function originOf({ first }) {
  if (!first) return dropped ? "before the oldest event that was kept" : "before the recorder started";
  if (first.label.kind === "block_on") return "by block_on";
  const parent = runsById.get(first.cause)?.task;
  return ["by ", parent ? taskButton("link", parent, causer(first)) : causer(first), ` at ${clockTime(first.queued.at)}`];
}

function pendingName(run) {
  if (run.label.kind !== "timer") return ownName(run);
  if (isForever(run)) return "a timer that never comes due";
  return run.ready > end.at ? `a timer that is due in ${duration(run.ready - end.at)}` : "a timer that is due";
}

function awaitedBy(task) {
  const shown = new Set(task.unstarted.map(({ label }) => label.via ?? label.kind));
  const joins = task.joins.map((number) => tasksByNumber.get(number));
  const all = [...task.unstarted.map(pendingName), ...task.waits.filter((via) => !shown.has(via)).map((via) => VIAS[via].awaited), ...joins];
  if (!all.length) return [task.polls ? "a wake that the loop knows nothing of, such as another library's" : "something that the recorder did not see"];
  const named = all.slice(0, LISTED_WAITS).map((it) => (typeof it === "string" ? it : taskButton("link", it, taskName(it))));
  if (all.length > LISTED_WAITS) named.push(count(all.length - LISTED_WAITS, "other"));
  return named.flatMap((it) => [" or ", it]).slice(1);
}

function outcomeOf(task) {
  const { last } = task;
  if (last) {
    const by = last.label.via === "abort" ? ` by ${waker(last)}` : "";
    const early = last === task.first && onlyDrops(last) ? " before it started" : "";
    return stepButton("link", last.ended, `${ENDINGS[last.label.ending]}${by}${early}, at ${clockTime(last.ended.at)}`);
  }
  const fates = { "never started": "Never started: it is still in the queue", running: "Still running", queued: "Woken, and still in the queue" };
  return fates[fateOf(task)] ?? ["Still waits for ", ...awaitedBy(task)];
}

function describe(task) {
  const rows = {
    Code: shortPlace(task.location),
    Machine: task.machine,
    Spawned: originOf(task),
    "In all": `${count(task.polls, "poll")}, which ran for ${duration(task.ran)} and waited for ${duration(task.waited)}`,
    End: outcomeOf(task),
  };
  byId("history-facts").replaceChildren(...definitions(rows));
}

export function drawHistory(step) {
  const { task } = position;
  byId("history").classList.toggle("chosen", task !== null);
  byId("history-name").textContent = task ? shortName(task) : "History";
  if (!task) return;
  if (task !== historyOf) {
    [historyOf, historySteps] = [task, steps.filter((it) => concerns(task, it))];
    describe(task);
  }
  const latest = countBefore(historySteps, (it) => it.step > step.step) - 1;
  historyList.show(historySteps, (it) => historyRow(task, it, historySteps[latest]), Math.max(0, latest));
}
