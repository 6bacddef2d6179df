// A run as a card, with its facts while it runs.

import { definitions, element, keyed, line } from "./dom.js";
import { clockTime, duration, quoted, shortPlace } from "./format.js";
import { NEVER, askedOf, end, isMacrotask, runsById, tookOf } from "./model.js";
import { actor, causer, means, noun } from "./names.js";
import { stepButton, taskButton } from "./position.js";
import { isForever } from "./story.js";
import { isPoll, machineOf, onlyDrops } from "./tasks.js";
import { holdUpOf, wholeWaitOf } from "./waits.js";

const PRIORITIES = ["user-blocking", "", "background"];
const CAUSED_BY = { spawn: "Spawned by", poll: "Woken by", timer: "Set by", source: "Awaited by" };

const isPendingTimer = (run, step) => run.label.kind === "timer" && run.queued.step > step.step;
export const hasThirdLine = (run, step) => run.marks.length > 0 || isPendingTimer(run, step) || PRIORITIES[run.label.rank] !== "";

function note(run, step) {
  if (!isPendingTimer(run, step)) return isMacrotask(run) ? PRIORITIES[run.label.rank] : "";
  if (isForever(run)) return "never due";
  return run.ready > step.at ? `due in ${duration(run.ready - step.at)}` : "due now";
}

// A link to a call at the other end of a socket.
export const callLink = (key, call) => keyed(key, stepButton("link", call, `${actor(call)}, at ${clockTime(call.at)}`));

// Where the run's latest read or accept came from, or else its first.
function sourceRow(run, step) {
  const takers = run.calls.filter((call) => call.sources.length);
  const source = (takers.findLast((call) => call.step <= step.step) ?? takers[0])?.sources[0];
  if (!source) return {};
  return { [{ connect: "Accepts from", write: "Reads from" }[source.action] ?? "Reads the end from"]: callLink("source", source) };
}

function facts(run, step) {
  const [asked, cause] = [askedOf(run), causer(run) + (isPoll(run) ? means(run) : "")];
  const holdUp = holdUpOf(run);
  const causedBy = run.label.via === "abort" ? "Aborted by" : (CAUSED_BY[run.label.kind] ?? "Queued by");
  const lasts = onlyDrops(run) ? "Dropped in" : run.ended.step < end.step ? "Runs for" : "So far";
  const rows = {
    "Made ready by": run.sender && callLink("cause", run.sender),
    [causedBy]: asked !== NEVER && (runsById.has(run.cause) ? keyed(run.sender ? "asker" : "cause", stepButton("link", asked, cause)) : cause),
    ...sourceRow(run, step),
    Waited: asked !== NEVER && duration(wholeWaitOf(run)),
    Behind: holdUp && keyed("blocker", stepButton("link", holdUp.blocker.started, holdUp.text)),
    [lasts]: duration(tookOf(run)),
    Task: run.task && keyed("task", taskButton("link", run.task, "its history")),
  };
  return element("dl", "", ...definitions(rows));
}

export function card(run, step) {
  const [name, machine, { location, queue }] = [run.task?.name ?? null, machineOf(run), run.label];
  const title = line("title", element("b", "", noun(run)));
  if (name !== null) title.append(isPoll(run) ? " " : " of ", element("bdi", "", name));
  const where = line("place", ...(machine === null ? [] : [element("bdi", "machine", machine), " "]), shortPlace(location));
  const said = run.marks.slice(0, 9).map((mark) => quoted(mark.text)).join(" ");
  const parts = Object.entries({ note: note(run, step), marks: said && `marks ${said}` }).filter(([, text]) => text);
  const target = [run.started, run.ended, run.queued, run.requested].find((moment) => moment !== NEVER);
  const face = stepButton("", target, title, where, line("remarks", ...parts.map(([kind, text]) => element("span", kind, text))));
  face.title = [name, location].filter(Boolean).join("\n");
  const made = element("li", `card ${queue}${run === step.run ? " changed" : ""}`, keyed(`run ${run.id}`, face));
  if (run.started.step <= step.step) made.append(facts(run, step));
  made.dataset.run = run.id;
  return made;
}

// Lets each card glide from where it was before `change`, so that the eye can follow it.
export function glide(change) {
  const places = () => new Map([...document.querySelectorAll(".card")].map((card) => [card.dataset.run, [card, card.getBoundingClientRect()]]));
  const before = places();
  change();
  for (const [run, [card, to]] of places()) {
    const from = before.get(run)?.[1];
    if (from?.x === to.x && from.y === to.y) continue;
    const start = from ? { translate: `${from.x - to.x}px ${from.y - to.y}px`, zIndex: 1 } : { opacity: 0 };
    card.animate([{ ...start, offset: 0 }], { duration: 260, easing: "ease-out" });
  }
}
