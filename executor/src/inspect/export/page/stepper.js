// The stepper: the queues at the current step, and the ways to move.

// How many entries a panel lists. It counts the rest.
const [LISTED_RUNS, LISTED_MARKS] = [6, 100];
const PRIORITIES = ["user-blocking", "", "background"];
let place = 0;

function note(run, step) {
  if (run.queued.step <= step.step || run.label.kind !== "timer") return isMacrotask(run) ? PRIORITIES[run.label.rank] : "";
  if (isForever(run)) return "never due";
  return run.ready > step.at ? `due in ${duration(run.ready - step.at)}` : "due now";
}

function facts(run) {
  const cause = runsById.get(run.cause);
  const asked = run.requested === NEVER ? run.queued : run.requested;
  const verb = { spawn: "Spawned by", poll: "Woken by", timer: "Set by", source: "Awaited by" }[run.label.kind];
  const rows = {
    ...(asked !== NEVER && { [verb ?? "Queued by"]: cause ? button("link", asked, causer(run)) : causer(run), Waited: duration(waitOf(run)) }),
    [run.ended.step < end.step ? "Runs for" : "So far"]: duration(run.ended.at - run.started.at),
  };
  return element("dl", "", ...Object.entries(rows).flatMap(([term, value]) => [element("dt", "", term), element("dd", "", value)]));
}

function card(run, step, isRunning) {
  const { name, location, queue, machine } = run.label;
  const title = line("title", element("b", "", noun(run)));
  if (name !== null) title.append(isPoll(run) ? " " : " of ", element("bdi", "", name));
  const said = run.marks.slice(0, 9).map((mark) => quoted(mark.text)).join(" ");
  const lines = { machine: machine && `on ${machine}`, place: shortPlace(run), marks: said && `marks ${said}`, note: note(run, step) };
  const filled = Object.entries(lines).filter(([, text]) => text);
  const target = [run.started, run.ended, run.queued, run.requested].find((moment) => moment !== NEVER);
  const face = button("", target, title, ...filled.map(([className, text]) => line(className, text)));
  face.title = [name, location].filter(Boolean).join("\n");
  const made = element("li", `card ${queue}${run === step.run ? " changed" : ""}`, face);
  if (isRunning) made.append(facts(run));
  made.dataset.run = run.id;
  return made;
}

function fill(panel, tally, items) {
  byId(panel).querySelector("ol").replaceChildren(...items);
  byId(panel).querySelector("small").replaceChildren(tally);
}

function listRuns(panel, runs, step) {
  const items = runs.slice(0, LISTED_RUNS).map((run) => card(run, step, panel === "running"));
  if (runs.length > LISTED_RUNS) items.push(element("li", "more", `and ${number(runs.length - LISTED_RUNS)} more`));
  const tally = !runs.length ? "" : panel === "running" ? `a ${runs[0].label.queue}` : number(runs.length);
  fill(panel, tally, items);
}

function listMarks(step) {
  const total = countBefore(marks, (mark) => mark.step > step.step);
  const items = marks.slice(Math.max(0, total - LISTED_MARKS), total).map((mark) => {
    const face = button("", mark, mark.text);
    face.title = `${clockTime(mark.at)}${mark.run ? `, in a ${mark.run.label.queue}` : ""}`;
    return element("li", `${mark.isDeviation ? "deviation" : (mark.run?.label.queue ?? "")}${mark === step ? " changed" : ""}`, face);
  });
  if (total > LISTED_MARKS) items.unshift(element("li", "more", `${number(total - LISTED_MARKS)} earlier`));
  fill("marks", total ? number(total) : "", items);
  const list = byId("marks").querySelector("ol");
  list.scrollTop = list.scrollHeight;
}

// Lets each card glide from where it was before `change`, so that the eye can follow it.
function glide(change) {
  const cards = () => [...document.querySelectorAll(".card")];
  const before = new Map(cards().map((card) => [card.dataset.run, card.getBoundingClientRect()]));
  change();
  for (const card of cards()) {
    const [from, to] = [before.get(card.dataset.run), card.getBoundingClientRect()];
    const start = from ? { translate: `${from.x - to.x}px ${from.y - to.y}px`, zIndex: 1 } : { opacity: 0 };
    card.animate([{ ...start, offset: 0 }], { duration: 260, easing: "ease-out" });
  }
}

function draw() {
  const step = steps[place];
  const state = stateAt(step);
  for (const [panel, runs] of Object.entries(state)) listRuns(panel, runs, step);
  listMarks(step);
  drawOverview(step);
  drawStrip(step, state.running);
  [byId("what").textContent, byId("why").textContent] = tell(step, state);
  byId("story").className = step.isDeviation ? "deviation" : (step.run?.label.queue ?? "");
  const phase = phaseAt(step, state);
  [...byId("phases").children].forEach((item, other) => (item.ariaCurrent = other === phase ? "step" : null));
  byId("running").className = state.running[0]?.label.queue ?? "";
  byId("position").textContent = `${clockTime(step.at)} · step ${number(place + 1)} of ${number(steps.length)}`;
  byId("slider").value = place + 1;
  for (const id of ["previous", "previous-turn"]) byId(id).ariaDisabled = place === 0;
  for (const id of ["next", "next-turn"]) byId(id).ariaDisabled = place === steps.length - 1;
}

let addressTimer;
function goTo(wanted) {
  if (!steps.length) return;
  const before = place;
  place = Math.max(0, Math.min(steps.length - 1, wanted));
  const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;
  if (Math.abs(place - before) === 1 && !isCalm) glide(draw);
  else draw();
  // Browsers limit how often the address may change.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, "", `#${place + 1}`), 400);
}

const turnsBefore = (step) => countBefore(turns, (turn) => turn.started.step >= step);
const moves = {
  previous: () => goTo(place - 1),
  next: () => goTo(place + 1),
  "previous-turn": () => goTo(placeOf(turns[turnsBefore(steps[place].step) - 1]?.started ?? wholeAfter)),
  "next-turn": () => goTo(placeOf(turns[turnsBefore(steps[place].step + 1)]?.started ?? end)),
};

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.type === "search") return;
  const far = event.shiftKey ? "-turn" : "";
  const keys = { ArrowLeft: moves[`previous${far}`], ArrowRight: moves[`next${far}`], Home: () => goTo(0), End: () => goTo(Infinity) };
  if (!keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
}

// Goes to the next mark or start that has the text, and round to the first after the last.
function find(event) {
  event.preventDefault();
  const [box] = event.target;
  const has = (text) => text?.toLowerCase().includes(box.value.toLowerCase());
  const labels = new Set(data.labels.filter((label) => has(label.name) || has(label.machine) || has(label.location) || has(noun({ label }))));
  const matches = (step) => has(step.text) || (step.verb === "start" && labels.has(step.run.label));
  const later = steps.findIndex((step, other) => other > place && matches(step));
  const found = later >= 0 ? later : steps.findIndex(matches);
  if (found >= 0) return goTo(found);
  box.setCustomValidity("No name, file or mark has that text.");
  box.reportValidity();
}

function listDeviations() {
  const link = (mark) => element("li", "", button("link", mark, `At ${clockTime(mark.at)}, ${mark.text}`));
  byId("deviations").hidden = !deviations.length;
  byId("deviations").querySelector("ol").replaceChildren(...deviations.slice(0, LISTED_MARKS).map(link));
}

function start() {
  const macrotasks = ran.filter(isMacrotask).length;
  const clock = `${duration(span.length)} on the ${isVirtual ? "virtual" : "real"} clock`;
  byId("summary").textContent = [count(macrotasks, "macrotask"), count(ran.length - macrotasks, "microtask"), clock].join(" · ");
  if (dropped || !steps.length) {
    byId("notice").hidden = false;
    byId("notice").textContent = dropped
      ? `The recorder was full, so it dropped the oldest ${count(dropped, "event")}. Recorder::start_with_capacity keeps more.`
      : "Nothing happened while the recorder was on. Start it before the loop runs, and finish it afterwards.";
  }
  if (!steps.length) return document.querySelectorAll("main, footer, #find").forEach((part) => part.remove());

  listLongestTurns();
  listDeviations();
  for (const [id, move] of Object.entries(moves)) byId(id).onclick = move;
  byId("slider").max = steps.length;
  byId("slider").oninput = ({ target }) => goTo(target.value - 1);
  byId("find").onsubmit = find;
  byId("find").oninput = ({ target }) => target.setCustomValidity("");
  addEventListener("keydown", onKey);
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  const followAddress = () => goTo((parseInt(location.hash.slice(1), 10) || 1) - 1);
  addEventListener("hashchange", followAddress);
  followAddress();
}

start();
