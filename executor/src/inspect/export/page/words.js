// Saying what happens at a step, and why. Users' text only ever becomes text nodes.

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const line = (className, ...children) => element("span", `line ${className}`, ...children);
const number = (n) => n.toLocaleString("en");
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const capital = (text) => text.replace(/^(?!block_on)[a-z]/, (letter) => letter.toUpperCase());

function duration(nanos, digits = 3) {
  const [unit, size] = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]].find(([, size]) => nanos >= size) ?? ["ms", 1];
  return `${Number((Math.max(nanos, 0) / size).toPrecision(digits))}\u00a0${unit}`;
}
const clockTime = (nanos) => duration(nanos, 6);

// Isolated, so that right-to-left text cannot turn the sentence round.
function quoted(text, longest = 48) {
  const letters = [...text];
  return `“\u2068${letters.length > longest ? `${letters.slice(0, longest).join("")}…` : text}\u2069”`;
}

const shortPlace = ({ label }) => label.location?.replace(/^.*[\\/]/, "").replace(/:\d+$/, "") ?? "";

// For each kind: its noun, and why it starts when it does, if no queue decides that.
const KINDS = {
  block_on: ["block_on's future", "Its first poll is a macrotask that goes ahead of the queue, like a page's script."],
  timer: ["timer"],
  source: ["socket"],
  immediate: ["callback"],
  yield: ["yield"],
  wake: ["with_priority wake"],
  post: ["post"],
  dispatch: ["host's handler", "A handler of the host's is a macrotask that goes ahead of the queue."],
  frame: ["frame callback", "A frame that is due goes ahead of the queued macrotasks."],
  render: ["render callback", "It ends the frame, after the frame's callbacks and their microtasks."],
  idle: ["idle callback", "It runs only now that nothing else is queued."],
  spawn: ["task"],
  poll: ["task"],
  microtask: ["microtask"],
  next_tick: ["next_tick callback"],
  underway: ["earlier code", "The recorder was started from inside it."],
};

const isPoll = ({ label }) => label.kind === "spawn" || label.kind === "poll";
const onlyWakes = (run) => run.label.isTask && isMacrotask(run) && run.label.kind !== "block_on";

function noun({ label }) {
  return KINDS[label.kind][0] + (label.descriptor === null ? "" : ` ${label.descriptor}`);
}

function taskName(run) {
  return run.label.name === null ? `the task from ${shortPlace(run)}` : `task ${quoted(run.label.name)}`;
}

function subject(run) {
  return unplaced(run) + (run.label.machine === null ? "" : ` on ${quoted(run.label.machine)}`);
}

function unplaced(run) {
  const { kind, location, descriptor } = run.label;
  if (isPoll(run)) return run.label.isTask ? taskName(run) : "a task that has ended";
  if (kind === "block_on" || descriptor !== null) return noun(run);
  if (onlyWakes(run)) return `the ${noun(run)} of ${taskName(run)}`;
  return `the ${noun(run)}${location ? ` from ${shortPlace(run)}` : ""}`;
}

function causer({ cause }) {
  if (runsById.has(cause)) return subject(runsById.get(cause));
  if (cause === OTHER_THREAD) return "another thread";
  return cause ? "code whose record was dropped" : "code outside the loop";
}

// A timer that was set for a time too far to represent.
const isForever = (run) => run.ready > 4e18;

function tellRequest({ run, at }) {
  const who = causer(run);
  switch (run.label.kind) {
    case "timer": {
      const when = isForever(run) ? "that never comes due" : run.ready > at ? `for ${duration(run.ready - at)} from now` : "with no delay";
      return [`${who} ${onlyWakes(run) ? "awaits" : "sets"} a timer ${when}.`, "A timer never runs at once. When it is due, it joins the macrotask queue."];
    }
    case "source":
      return [`${onlyWakes(run) ? taskName(run) : who} waits on ${noun(run)}.`, "When the socket is ready, that joins the macrotask queue."];
    case "frame":
      return [`${who} requests a frame.`, "Once the frame is due, it goes ahead of the queued macrotasks."];
    default:
      return [`${who} requests idle time.`, "That comes when nothing else is queued."];
  }
}

function tellQueue({ run, at }, state) {
  const who = causer(run);
  const ahead = state[isMacrotask(run) ? "macrotasks" : "microtasks"].indexOf(run);
  const behind = ahead ? `, behind ${count(ahead, "other")}` : "";
  if (isNextTick(run)) {
    return [`${who} queues a next_tick callback.`, "It goes ahead of the microtasks, unless they are running already: then it follows the last."];
  }
  if (!isMacrotask(run)) {
    const deed = { spawn: "spawns", poll: "wakes" }[run.label.kind];
    const wait = state.running.length ? " It must wait for the running code to end." : "";
    return [`${who} ${deed ? `${deed} ${subject(run)}` : "queues a microtask"}.`, `It joins the microtask queue${behind}.${wait}`];
  }
  const joins = `It joins the macrotask queue${behind}, and will get a turn of its own.`;
  switch (run.label.kind) {
    case "timer": {
      const late = run.ready !== null && at > run.ready ? ` It came due ${duration(at - run.ready)} ago.` : "";
      return [`${subject(run)} is due.`, joins + late];
    }
    case "source": return [`${subject(run)} is ready.`, joins];
    case "yield": return [`${who} yields to the loop.`, joins];
    case "post": return ["A post has come from a handle or a blocking job.", joins];
    case "wake": return [`${who} wakes a with_priority future.`, `That makes the wake a macrotask. ${joins}`];
    default: return [`${who} queues a callback.`, joins];
  }
}

function tellStart({ run }, state) {
  const [next] = state.macrotasks;
  if (!isMacrotask(run)) {
    const order = isNextTick(run) ? "A next_tick callback runs right after a macrotask, or once the microtask queue has run dry." : "It was at the front of the microtask queue.";
    const held = next ? ` ${count(state.macrotasks.length, "macrotask")} must wait until no microtask is left.` : "";
    return [`${subject(run)} ${run.label.kind === "poll" ? "resumes" : "runs"}.`, KINDS[run.label.kind][1] ?? order + held];
  }
  const order = !next ? "the only macrotask queued" : next.label.rank > run.label.rank ? "the macrotask with the highest priority" : "the oldest macrotask";
  const why = KINDS[run.label.kind][1] ?? `No microtask is left, and it is ${order}.`;
  const wakes = onlyWakes(run) ? " All that it does is wake the task." : "";
  return [`Turn ${number(run.turn.number ?? 0)} starts: ${subject(run)} runs.`, why + wakes];
}

function tellEnd({ run }, state) {
  const took = run.ended.at - run.started.at;
  const what = `${subject(run)} ${isPoll(run) || run.label.kind === "block_on" ? "returns to the loop" : "ends"}${took ? ` after ${duration(took)}` : ""}.`;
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
  return [`${subject(run)} is ${run.label.kind === "source" ? "closed" : "cancelled"}.`, "It leaves without running."];
}

// What happens at a step, and why.
function tell(step, state) {
  const tellers = { request: tellRequest, queue: tellQueue, start: tellStart, end: tellEnd, mark: tellMark, cancel: tellCancel };
  const [what, why] = tellers[step.verb](step, state);
  return [capital(what), why];
}

