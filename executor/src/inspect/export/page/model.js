// The recording, and the state of the loop at any step of it.

const data = JSON.parse(document.getElementById("recording").textContent);
const { isVirtual, dropped } = data.about;
const OTHER_THREAD = -1;

// A moment that never came is later than any step.
const NEVER = { step: Infinity, at: Infinity };
const moment = (pair) => (pair ? { step: pair[0], at: pair[1] } : NEVER);
const end = moment(data.about.end);
const wholeAfter = moment(data.about.wholeAfter ?? [0, 0]);

const runs = data.runs.map(([id, label, task, cause, turn, ready, ...moments]) => {
  const [requested, queued, started, ended] = moments.map(moment);
  return { id, label: data.labels[label], cause, turn, ready, requested, queued, started, ended, marks: [] };
});
const runsById = new Map(runs.map((run) => [run.id, run]));
// In the order in which they started.
const ran = runs.filter((run) => run.started !== NEVER);

const turnsByFirstRun = new Map();
ran.forEach((run, place) => {
  const [first, number] = run.turn;
  if (!turnsByFirstRun.has(first)) turnsByFirstRun.set(first, { number, started: run.started });
  run.turn = turnsByFirstRun.get(first);
  run.turn.took = run.ended.at - run.turn.started.at;
  run.place = place;
  if (run.ended.at - run.started.at >= (run.turn.slowestTook ?? 0)) {
    Object.assign(run.turn, { slowest: run, slowestTook: run.ended.at - run.started.at });
  }
});
const turns = [...turnsByFirstRun.values()];

const marks = data.marks.map(([text, pair, id, isDeviation]) => {
  const mark = { verb: "mark", text, isDeviation, ...moment(pair), run: runsById.get(id) };
  if (!isDeviation) mark.run?.marks.push(mark);
  return mark;
});

const deviations = marks.filter((mark) => mark.isDeviation);

const steps = [...marks];
for (const run of runs) {
  const leaving = run.started === NEVER ? "cancel" : "end";
  const verbs = { request: run.requested, queue: run.queued, start: run.started, [leaving]: run.ended };
  for (const [verb, { step, at }] of Object.entries(verbs)) {
    if (step > wholeAfter.step && step < end.step) steps.push({ verb, step, at, run });
  }
}
steps.sort((a, b) => a.step - b.step);

// How many items come before the first for which `isPast` holds.
function countBefore(items, isPast) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

const placeOf = ({ step }) => countBefore(steps, (other) => other.step >= step);
const isMacrotask = (run) => run.label.queue === "macrotask";
const isNextTick = (run) => run.label.queue === "next_tick";
const waitOf = (run) => run.started.at - (run.ready ?? [run.queued, run.requested, run.started].find((m) => m !== NEVER).at);

function stateAt({ step }) {
  const state = { running: [], microtasks: [], macrotasks: [], pending: [] };
  for (const run of runs) {
    if (run.ended.step <= step) continue;
    if (run.started.step <= step) state.running.unshift(run);
    else if (run.queued.step <= step) (isMacrotask(run) ? state.macrotasks : state.microtasks).push(run);
    else if (run.requested.step <= step) state.pending.push(run);
  }
  const oldestFirst = (a, b) => a.queued.step - b.queued.step;
  // Whether a next_tick callback goes first depends on who queued it, so go by what came of it.
  const leaves = (run) => Math.min(run.started.step, run.ended.step, end.step);
  state.microtasks.sort((a, b) => leaves(a) - leaves(b) || isNextTick(b) - isNextTick(a) || oldestFirst(a, b));
  state.macrotasks.sort((a, b) => a.label.rank - b.label.rank || oldestFirst(a, b));
  const due = (run) => run.ready ?? Number.MAX_VALUE;
  state.pending.sort((a, b) => due(a) - due(b) || a.requested.step - b.requested.step);
  return state;
}

// The place in `ran` of the run that started last.
const latestAt = ({ step }) => countBefore(ran, (run) => run.started.step > step) - 1;

// 0 in a macrotask, 1 in a checkpoint, 2 between turns.
function phaseAt(step, { running: [current] }) {
  if (current) return isMacrotask(current) ? 0 : 1;
  const latest = latestAt(step);
  return latest >= 0 && ran[latest].turn === ran[latest + 1]?.turn ? 1 : 2;
}

