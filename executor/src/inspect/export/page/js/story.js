// Saying what happens at a step, and why.

import { deedOf, sentVerb, takenVerb } from "./calls.js";
import { capital, count, duration, firstLine, number, quoted, shortPlace } from "./format.js";
import { isMacrotask, isNextTick, ran, tookOf } from "./model.js";
import { actor, causer, isSocket, means, ownCause, subject, taskName, unplaced, withArticle } from "./names.js";
import { isPoll, isTaskCode, onlyDrops, onlyWakes } from "./tasks.js";

// Why a kind starts when it does, if no queue decides that.
const OWN_RULES = {
  block_on: "Its first poll is a macrotask that goes ahead of the queue, like a page's script.",
  dispatch: "A handler of the host's is a macrotask that goes ahead of the queue.",
  frame: "A frame that is due goes ahead of the queued macrotasks.",
  render: "It ends the frame, after the frame's callbacks and their microtasks.",
  idle: "It runs only now that nothing else is queued.",
  underway: "The recorder was started from inside it.",
};

// A timer that was set for a time too far to represent.
export const isForever = (run) => run.ready > 4e18;

export function delayOf(timer) {
  if (isForever(timer)) return "that never comes due";
  return timer.ready > timer.requested.at ? `for ${duration(timer.ready - timer.requested.at)} from now` : "with no delay";
}

function tellRequest({ run }) {
  const who = causer(run);
  switch (run.label.kind) {
    case "timer":
      return [`${who} ${onlyWakes(run) ? "awaits" : "sets"} a timer ${delayOf(run)}.`, "A timer never runs at once. When it is due, it joins the macrotask queue."];
    case "source":
      if (run.label.via === "orphan") return [`${who} drops a child that has not exited.`, "The loop watches for its exit, so that it leaves no zombie."];
      return [`${onlyWakes(run) ? taskName(run.task) : who} waits on ${withArticle(run)}.`, "When that is ready, it joins the macrotask queue."];
    case "frame":
      return [`${who} requests a frame.`, "Once the frame is due, it goes ahead of the queued macrotasks."];
    case "idle":
      return [`${who} requests idle time.`, "That comes when nothing else is queued."];
    default:
      return [`${who} leaves the rest of its work to a callback.`, "That gets the next turn, whatever else is queued."];
  }
}

function tellQueuedMicrotask(run, behind, state) {
  const who = causer(run);
  if (isNextTick(run)) {
    return [`${who} queues a next_tick callback.`, "It goes ahead of the microtasks, unless they are running already: then it follows the last."];
  }
  const deed = run.label.via === "abort" ? "aborts" : { spawn: "spawns", poll: "wakes" }[run.label.kind];
  const own = ownCause(run);
  const whom = !own ? subject(run) : isSocket(own) ? unplaced(run) : onlyWakes(own) ? "that task" : "itself";
  const wait = state.running.length ? " It must wait for the running code to end." : "";
  return [`${who} ${deed ? `${deed} ${whom}${means(run)}` : "queues a microtask"}.`, `It joins the microtask queue${behind}.${wait}`];
}

function tellQueue({ run, at }, state) {
  const ahead = state[isMacrotask(run) ? "macrotasks" : "microtasks"].indexOf(run);
  const behind = ahead ? `, behind ${count(ahead, "other")}` : "";
  if (!isMacrotask(run)) return tellQueuedMicrotask(run, behind, state);
  const [who, { kind, via }] = [causer(run), run.label];
  const joins = `It joins the macrotask queue${behind}, and will get a turn of its own.`;
  if (via === "tokio") return [`tokio wakes ${run.task ? taskName(run.task) : "a task"}.`, `Each wake of tokio's is a macrotask. ${joins}`];
  if (via || kind === "source") return [`${subject(run)} is ready.`, joins];
  switch (kind) {
    case "timer": {
      const late = run.ready !== null && at > run.ready ? ` It came due ${duration(at - run.ready)} ago.` : "";
      return [`${subject(run)} is due.`, joins + late];
    }
    case "yield": return [`${who} yields to the loop.`, joins];
    case "post": return ["A post has come from a handle or a blocking job.", joins];
    case "wake": return [`${who} wakes a with_priority future.`, `That makes the wake a macrotask. ${joins}`];
    default: return [`${who} queues a callback.`, joins];
  }
}

function tellStart({ run }, state) {
  if (onlyDrops(run)) return [`${subject(run)} is dropped.`, "It was aborted, so it is not polled. Only its destructors are called."];
  const [next] = state.macrotasks;
  if (!isMacrotask(run)) {
    const order = isNextTick(run) ? "A next_tick callback runs right after a macrotask, or once the microtask queue has run dry." : "It was at the front of the microtask queue.";
    const held = next ? ` ${count(state.macrotasks.length, "macrotask")} must wait until no microtask is left.` : "";
    return [`${subject(run)} ${run.label.kind === "poll" ? "resumes" : "runs"}.`, OWN_RULES[run.label.kind] ?? order + held];
  }
  if (run.label.kind === "tokio") return ["tokio runs its own tasks, between two turns.", "It does not say which. To see one by name, start it with microtick::spawn_named in place of tokio::spawn."];
  const order = !next ? "the only macrotask queued" : next.label.rank > run.label.rank ? "the macrotask with the highest priority" : "the oldest macrotask";
  const why = OWN_RULES[run.label.kind] ?? `No microtask is left, and it is ${order}.`;
  const wakes = onlyWakes(run) ? " All that it does is wake the task." : "";
  return [`Turn ${number(run.turn.number ?? 0)} starts: ${subject(run)} runs.`, why + wakes];
}

function tellEnd({ run }, state) {
  const ends = { returned: "finishes", panicked: "panics", aborted: "has been dropped" }[run.label.ending];
  const took = tookOf(run) ? ` after ${duration(tookOf(run))}` : "";
  const what = `${subject(run)} ${ends ?? (isTaskCode(run) ? "returns to the loop" : "ends")}${took}.`;
  if (state.microtasks.length) {
    return [what, isMacrotask(run) ? "Now comes the checkpoint: microtasks run until none is left." : "The checkpoint goes on, because the microtask queue is not empty."];
  }
  if (ran[run.place + 1]?.turn === run.turn) return [what, "The microtask queue has run dry, so wakes from other threads may join it now."];
  return [what, `The microtask queue is empty, so the ${run.turn.number === null ? "checkpoint" : "turn"} is over.`];
}

function tellMark({ run, text, isDeviation }) {
  if (isDeviation) return [`A deviation: ${text}.`, "The search chose this in place of the plain answer, and the run then failed."];
  if (!run) return [`A mark: ${quoted(text, 80)}`, "It was made while no macrotask or microtask was running."];
  return [`${subject(run)} marks ${quoted(text, 60)}.`, `This code runs as a ${isNextTick(run) ? "next_tick callback" : run.label.queue}.`];
}

function tellCancel({ run }) {
  if (run.label.ending) return [`${subject(run)} is dropped.`, "Its machine has stopped, or the call that ran it is over. It is not polled again."];
  if (isPoll(run)) return [`The wake of ${unplaced(run)} leaves the queue.`, "The task has ended, or waits for a macrotask instead."];
  return [`${subject(run)} is ${run.label.kind === "source" ? "closed" : "cancelled"}.`, "It leaves without running."];
}

const isSent = ({ action, usage, length, error }) =>
  error === null && (usage === "datagram" ? action === "write" : action === "connect" || (action === "write" && length > 0));

function tellCall(call) {
  const befallen = [call, ...call.sources].flatMap((it) => it.deviations).slice(0, 3).map((it) => `A deviation: ${it.text}.`);
  const untaken = isSent(call) && !call.takers.length ? [`It is never ${takenVerb(call)}.`] : [];
  const usual = call.sources.length ? `No deviation befell it as it was ${sentVerb(call.sources[0])}.` : "No deviation befalls this call.";
  return [`${actor(call)} ${deedOf(call)}.`, [...(befallen.length ? befallen : [usual]), ...untaken].join(" ")];
}

function tellFailure({ run, message, location }) {
  const where = run ? `It fails in ${subject(run)}` : "No task or callback is running";
  return [`The run fails: ${firstLine(message)}`, `${where}${run && location ? `, at ${shortPlace(location)}` : ""}.`];
}

// What happens at a step, and why.
export function tell(step, state) {
  const tellers = { request: tellRequest, queue: tellQueue, start: tellStart, end: tellEnd, mark: tellMark, cancel: tellCancel, call: tellCall, fail: tellFailure };
  const [what, why] = tellers[step.verb](step, state);
  return [capital(what), why];
}
