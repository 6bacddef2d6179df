// What runs and what waits at any step.

import { NEVER, end, isMacrotask, isNextTick, latestAt, ran, runs } from "./model.js";

const oldestFirst = (a, b) => a.queued.step - b.queued.step;
// Whether a next_tick callback goes first depends on who queued it, so go by what came of it.
const leaves = (run) => Math.min(run.started.step, run.ended.step, end.step);
const due = (run) => run.ready ?? Number.MAX_VALUE;

// Two entries keep their order for as long as both wait, so each queue is sorted only once.
const everQueued = runs.filter((run) => run.queued !== NEVER);
const everMicrotask = everQueued
  .filter((run) => !isMacrotask(run))
  .sort((a, b) => leaves(a) - leaves(b) || isNextTick(b) - isNextTick(a) || oldestFirst(a, b));
const everMacrotask = everQueued.filter(isMacrotask).sort((a, b) => a.label.rank - b.label.rank || oldestFirst(a, b));
const everPending = runs
  .filter((run) => run.requested !== NEVER)
  .sort((a, b) => due(a) - due(b) || a.requested.step - b.requested.step);

// Which of `items` are there at a step, given the steps at which each comes and goes. Those are
// copied to arrays, which are quicker to search than the runs themselves.
function presence(items, comes, goes) {
  const [from, to] = [comes, goes].map((stepOf) => new Float64Array(items.map(stepOf)));
  return (step) => items.filter((_, index) => from[index] <= step && step < to[index]);
}

const runningAt = presence(ran, (run) => run.started.step, (run) => run.ended.step);
const microtasksAt = presence(everMicrotask, (run) => run.queued.step, leaves);
const macrotasksAt = presence(everMacrotask, (run) => run.queued.step, leaves);
const pendingAt = presence(everPending, (run) => run.requested.step, (run) => Math.min(run.queued.step, leaves(run)));

export const stateAt = ({ step }) => ({
  running: runningAt(step).reverse(),
  microtasks: microtasksAt(step),
  macrotasks: macrotasksAt(step),
  pending: pendingAt(step),
});

// 0 in a macrotask, 1 in a checkpoint, 2 between turns.
export function phaseAt(step, { running: [current] }) {
  if (current) return isMacrotask(current) ? 0 : 1;
  const latest = latestAt(step);
  return latest >= 0 && ran[latest].turn === ran[latest + 1]?.turn ? 1 : 2;
}
