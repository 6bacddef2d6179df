// The recording: its runs, turns and marks, and the steps that they consist of.

import { byId } from "./dom.js";

const data = JSON.parse(byId("recording").textContent);
export const { labels, names, survivors, about: { isVirtual, dropped } } = data;
export const OTHER_THREAD = -1;

// A moment has a `step`, which gives its order, and a time `at`. One that never came is after all.
const moment = (step, at, verb, run) => ({ step, at, verb, run });
export const NEVER = moment(Infinity, Infinity);
export const end = moment(...data.about.end);
// Nothing is missing after it.
export const wholeAfter = moment(...(data.about.wholeAfter ?? [0, 0]));

// No two moments share a step, so they are put in order with no sort.
const byStep = new Array(end.step - wholeAfter.step);
function addStep(made) {
  if (made.step > wholeAfter.step && made.step < end.step) byStep[made.step - wholeAfter.step] = made;
  return made;
}

const NO_MARKS = Object.freeze([]);

function readRun([id, label, taskNumber, cause, turn, ready, requested, queued, started, ended]) {
  const run = {
    id, label: labels[label], taskNumber, task: null, cause, turn, ready, place: -1, marks: NO_MARKS,
    requested: NEVER, queued: NEVER, started: NEVER, ended: NEVER,
  };
  const read = (pair, verb) => (pair ? addStep(moment(pair[0], pair[1], verb, run)) : NEVER);
  run.requested = read(requested, "request");
  run.queued = read(queued, "queue");
  run.started = read(started, "start");
  run.ended = read(ended, started ? "end" : "cancel");
  return run;
}

export const runs = data.runs.map(readRun);
export const runsById = new Map();
runs.forEach((run) => runsById.set(run.id, run));
// In the order in which they started.
export const ran = runs.filter((run) => run.started !== NEVER);

export const isMacrotask = (run) => run.label.queue === "macrotask";
export const isNextTick = (run) => run.label.queue === "next_tick";
export const tookOf = (run) => run.ended.at - run.started.at;
// When its cause asked for it.
export const askedOf = (run) => (run.requested === NEVER ? run.queued : run.requested);
export const readyOf = (run) => run.ready ?? Math.min(run.queued === NEVER ? run.requested.at : run.queued.at, run.started.at);
export const waitOf = (run) => Math.max(0, run.started.at - readyOf(run));

const turnsByFirstRun = new Map();
ran.forEach((run, place) => {
  const [first, number] = run.turn;
  if (!turnsByFirstRun.has(first)) turnsByFirstRun.set(first, { number, started: run.started, took: 0, slowest: run });
  const turn = turnsByFirstRun.get(first);
  turn.took = run.ended.at - turn.started.at;
  if (tookOf(run) > tookOf(turn.slowest)) turn.slowest = run;
  run.turn = turn;
  run.place = place;
});
export const turns = [...turnsByFirstRun.values()];

export const marks = data.marks.map(([text, [step, at], id, isDeviation]) => {
  const run = runsById.get(id);
  const mark = addStep({ step, at, verb: "mark", run, text, isDeviation });
  if (run?.marks === NO_MARKS) run.marks = [];
  if (!isDeviation) run?.marks.push(mark);
  return mark;
});
export const deviations = marks.filter((mark) => mark.isDeviation);

export const steps = byStep.filter(Boolean);
export const span = { from: steps[0]?.at ?? 0, length: (steps.at(-1)?.at ?? 0) - (steps[0]?.at ?? 0) };

// How many items come before the first for which `isPast` holds.
export function countBefore(items, isPast) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

export const placeOf = ({ step }) => countBefore(steps, (other) => other.step >= step);
// The place in `ran` of the run that started last.
export const latestAt = ({ step }) => countBefore(ran, (run) => run.started.step > step) - 1;
