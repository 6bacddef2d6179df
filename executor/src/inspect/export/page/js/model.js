// The recording: its runs, turns, marks and calls on sockets, and the steps that they consist of.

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

const NONE = Object.freeze([]);

function readRun([id, label, taskNumber, cause, turn, ready, requested, queued, started, ended]) {
  const run = {
    id, label: labels[label], taskNumber, task: null, cause, turn, ready, place: -1, marks: NONE,
    calls: NONE, socket: null, sender: null,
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
  if (run?.marks === NONE) run.marks = [];
  if (!isDeviation) run?.marks.push(mark);
  return mark;
});
export const deviations = marks.filter((mark) => mark.isDeviation);

function readCall([[step, at], lastStep, id, action, descriptor, accepted, socket, [length, shown, bytes], error, isUnwinding, sources]) {
  const [usage, connection, port, peer, peerPort] = socket;
  const run = runsById.get(id);
  const call = addStep({
    step, at, verb: "call", run, action, descriptor, accepted, usage, connection, port, peer, peerPort,
    length, shown, bytes, error, isUnwinding, takers: [],
    // The calls that sent what it takes, unless the recorder has dropped them.
    sources: sources.map((source) => callsByStep.get(source)).filter(Boolean),
    deviations: deviations.slice(...[step, lastStep].map((limit) => countBefore(deviations, (it) => it.step > limit))),
  });
  callsByStep.set(step, call);
  for (const source of call.sources) source.takers.push(call);
  if (run?.calls === NONE) run.calls = [];
  run?.calls.push(call);
  return call;
}

const callsByStep = new Map();
export const calls = data.calls.map(readCall);

// Gives each socket's macrotask the latest call on that socket, and the call that made it ready.
function linkSockets() {
  const byDescriptor = new Map();
  for (const call of calls) {
    const descriptor = call.accepted ?? call.descriptor;
    if (!byDescriptor.has(descriptor)) byDescriptor.set(descriptor, []);
    byDescriptor.get(descriptor).push(call);
    const waker = runsById.get(call.run?.cause);
    if (waker?.label.descriptor === call.descriptor) waker.sender ??= call.sources[0] ?? null;
  }
  for (const run of runs) {
    const made = run.label.via ? null : byDescriptor.get(run.label.descriptor);
    const latest = made?.[countBefore(made, (call) => call.step > askedOf(run).step) - 1];
    // The number of one that was closed has gone to another.
    if (latest && !latest.action.startsWith("close")) run.socket = latest;
  }
}
if (calls.length) linkSockets();

// How a search's run failed. It is a step too, if its moment is known.
export const [failure = null] = data.failures.map(({ message, location, moment: pair, run }) => {
  const made = { ...moment(...(pair ?? data.about.end), "fail", runsById.get(run)), message, location };
  return addStep(made);
});
export const hasEvents = failure !== null || calls.length > 0;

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
