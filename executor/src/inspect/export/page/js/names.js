// What runs, tasks and causes are called.

import { socketName, theSocket } from "./calls.js";
import { number, quoted, shortPlace } from "./format.js";
import { OTHER_THREAD, runsById } from "./model.js";
import { isPoll, isTaskCode, machineOf, onlyDrops, onlyWakes } from "./tasks.js";

const NOUNS = {
  block_on: "block_on's future",
  timer: "timer",
  source: "socket",
  immediate: "callback",
  yield: "yield",
  wake: "with_priority wake",
  post: "post",
  dispatch: "host's handler",
  frame: "frame callback",
  render: "render callback",
  idle: "idle callback",
  spawn: "task",
  poll: "task",
  microtask: "microtask",
  next_tick: "next_tick callback",
  underway: "earlier code",
  tokio: "batch of tokio's tasks",
};

// What a wake can come through. A macrotask that brings it has the `noun`, a task that waits for it
// is said to wait for `awaited`, and other code brings it about `by` doing something.
export const VIAS = {
  message: { awaited: "a message from a channel", by: "through a channel" },
  room: { awaited: "room in a channel", by: "by making room in a channel" },
  closing: { awaited: "a channel to close", by: "by closing a channel" },
  join: { by: "by ending" },
  abort: {},
  file: { noun: "file operation", awaited: "a file operation" },
  stdio: { noun: "standard stream", awaited: "a standard stream" },
  job: { noun: "blocking job", awaited: "a blocking job" },
  lookup: { noun: "name look-up", awaited: "a name look-up" },
  child: { noun: "child's exit", awaited: "a child's exit" },
  orphan: { noun: "dropped child's exit" },
  pipe: { noun: "child's pipe", awaited: "a child's pipe" },
  signal: { noun: "signal", awaited: "a signal" },
  source: { awaited: "a socket" },
  tokio: { noun: "tokio wake" },
};

export function noun(run) {
  const { kind, via, descriptor } = run.label;
  if (isPoll(run)) return onlyDrops(run) ? "aborted task" : "task";
  if (run.socket) return socketName(run.socket);
  // A call that has no socket to wait on, such as a simulated look-up, takes a turn all the same.
  if (kind === "source" && descriptor === null && !via) return "network call";
  return VIAS[via]?.noun ?? NOUNS[kind] + (descriptor === null ? "" : ` ${descriptor}`);
}

// A socket goes by its own name, and not by that of the task which it wakes.
export const isSocket = ({ label }) => label.descriptor !== null && !label.via;
export const withArticle = (run) => (run.socket ? theSocket(run.socket) : `${isSocket(run) ? "" : "a "}${noun(run)}`);

export const turnName = (turn) => (turn.number === null ? "Checkpoint" : `Turn ${number(turn.number)}`);
const isRoot = (task) => task.first?.label.kind === "block_on";
// Only the task behind a handle of `spawn_blocking` waits for a job itself.
const isJob = (task) => task.awaitsJob || task.waits.includes("job");
// For where there is no room for a sentence.
export const shortName = (task) => task.name ?? (isRoot(task) ? "block_on" : isJob(task) ? "spawn_blocking" : `task #${task.number}`);

export function taskName(task) {
  if (isRoot(task)) return NOUNS.block_on;
  if (task.name !== null) return `task ${quoted(task.name)}`;
  return `${shortName(task)}${isJob(task) ? "'s task" : ""} from ${shortPlace(task.location)}`;
}

// As `subject`, without the machine.
export function unplaced(run) {
  const { kind, location } = run.label;
  if (kind === "block_on") return noun(run);
  if (isSocket(run)) return withArticle(run);
  if (isTaskCode(run)) return run.task ? taskName(run.task) : "a task that has ended";
  if (onlyWakes(run)) return `the ${noun(run)} of ${taskName(run.task)}`;
  return `the ${noun(run)}${location ? ` from ${shortPlace(location)}` : ""}`;
}

export const subject = (run) => unplaced(run) + (machineOf(run) === null ? "" : `${run.socket ? "," : ""} on ${quoted(machineOf(run))}`);
// The code that makes a call, or in which a run fails.
export const actor = ({ run }) => (run ? subject(run) : "code outside the loop");

export function causer({ cause }) {
  if (runsById.has(cause)) return subject(runsById.get(cause));
  if (cause === OTHER_THREAD) return "another thread";
  return cause ? "code whose record was dropped" : "code outside the loop";
}

// How the cause woke it, to follow the cause's name.
export const means = ({ label }) => (VIAS[label.via]?.by ? `, ${VIAS[label.via].by}` : "");

// A macrotask that only wakes, where it goes without saying which task.
export function ownName(run) {
  if (run.label.via === "tokio") return "tokio";
  return isSocket(run) ? withArticle(run) : `its ${noun(run)}`;
}

// The cause of a poll, if that belongs to the same task.
export function ownCause(run) {
  const cause = runsById.get(run.cause);
  return run.task && cause?.task === run.task ? cause : null;
}

// As `causer`, where it goes without saying which task is woken.
export function waker(run) {
  const own = ownCause(run);
  return (!own ? causer(run) : onlyWakes(own) ? ownName(own) : "itself") + means(run);
}
