// The tasks, each with its runs and their totals, and the machines that they are on.

import { NEVER, end, labels, names, readyOf, runs, survivors, tookOf } from "./model.js";

export const isPoll = ({ label }) => label.kind === "spawn" || label.kind === "poll";
// Whether the task's own code runs in it. The task's other runs only wake it.
export const isTaskCode = (run) => isPoll(run) || (run.task !== null && ["block_on", "underway"].includes(run.label.kind));
export const onlyWakes = (run) => run.task !== null && !isTaskCode(run);
// It was aborted, so this runs only its destructors.
export const onlyDrops = (run) => run.label.ending === "aborted";

export const tasksByNumber = new Map();

function taskNumbered(number) {
  if (!tasksByNumber.has(number)) {
    tasksByNumber.set(number, {
      number, name: null, location: null, machine: null, first: null, last: null, isRunning: false, awaitsJob: false,
      waits: [], joins: [], unstarted: [], polls: 0, ran: 0, waited: 0, countedTo: 0,
    });
  }
  return tasksByNumber.get(number);
}

// A task may have several runs that wait at once, and that time counts only once.
function addWait(task, from, to) {
  task.waited += Math.max(0, to - Math.max(from, task.countedTo));
  task.countedTo = Math.max(task.countedTo, to);
}

function addRun(task, run) {
  const { label } = run;
  run.task = task;
  if (label.isTask) task.location ??= label.location;
  if (label.kind === "spawn" || label.kind === "block_on") task.first = run;
  if (label.ending) task.last = run;
  if (label.via === "job") task.awaitsJob = true;
  if (run.started !== NEVER) {
    addWait(task, readyOf(run), run.started.at);
    if (!isTaskCode(run)) return;
    task.machine ??= label.machine;
    task.polls += onlyDrops(run) ? 0 : 1;
    task.ran += tookOf(run);
    task.countedTo = run.ended.at;
    task.isRunning = run.ended.step === end.step;
  } else if (run.ended === NEVER) {
    task.unstarted.push(run);
    if (run.queued !== NEVER) addWait(task, readyOf(run), end.at);
  }
}

for (const [number, name] of names) taskNumbered(number).name = name;
for (const survivor of survivors) Object.assign(taskNumbered(survivor.number), survivor);
for (const run of runs) if (run.taskNumber !== null) addRun(taskNumbered(run.taskNumber), run);

// In the order in which they were spawned.
export const tasks = [...tasksByNumber.values()].sort((a, b) => a.number - b.number);
export const machines = [...new Set(labels.map((label) => label.machine))].filter((name) => name !== null);
export const machineOf = (run) => run.label.machine ?? run.task?.machine ?? null;

// How far the task had got at the end of the recording.
export function fateOf(task) {
  if (task.last) return task.last.label.ending;
  if (task.first?.started === NEVER) return "never started";
  if (task.isRunning) return "running";
  return task.unstarted.some(isPoll) ? "queued" : "waiting";
}
