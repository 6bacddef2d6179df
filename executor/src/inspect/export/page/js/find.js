// Finding a task, a machine, a file, a mark or the bytes of a call.

import { byId } from "./dom.js";
import { number, shortPlace } from "./format.js";
import { NEVER, calls, countBefore, marks, placeOf, runs, steps, wholeAfter } from "./model.js";
import { noun, shortName } from "./names.js";
import { jump, position } from "./position.js";
import { onlyWakes, tasks } from "./tasks.js";

const [findBox, exactBox] = [byId("find-text"), byId("exact")];
// The steps that match, in order.
let matches = [];
// Once Enter has been pressed, arrow keys step, until the text is edited or clicked.
let hasSearched = false;

export const isEditingFind = () => document.activeElement === findBox && !hasSearched;

// A name that is pasted, or typed on a phone, often comes with a space.
const soughtText = () => findBox.value.trim();

// Says whether any of the texts is what is sought.
function matcher() {
  const [sought, lower] = [soughtText(), soughtText().toLowerCase()];
  const has = exactBox.checked ? (text) => text?.trim() === sought : (text) => text?.toLowerCase().includes(lower);
  return (...texts) => texts.some(has);
}

// A location goes by its whole path, by its file and line, and by its file.
const placeNames = (location) => (location ? [location, shortPlace(location), shortPlace(location).replace(/:\d+$/, "")] : []);

export function foundTasks() {
  const has = matcher();
  if (!soughtText()) return [];
  return tasks.filter((task) => has(shortName(task), task.machine, ...placeNames(task.location)));
}

// Each mark and call that has the text, and each run's start. A task that never started has its spawn.
function search() {
  if (!soughtText()) return [];
  const [has, ofTasks, byLabel] = [matcher(), new Set(foundTasks()), new Map()];
  const isMatch = (run) => {
    const { label } = run;
    // A macrotask that only wakes would find its task a second time.
    if (run.socket) return has(noun(run).replace(/[“”\u2068\u2069]/g, ""));
    if (!byLabel.has(label)) byLabel.set(label, has(noun(run)) || (!label.isTask && has(label.machine, ...placeNames(label.location))));
    return byLabel.get(label) || (ofTasks.has(run.task) && !onlyWakes(run));
  };
  const shownAt = (run) => (run.started === NEVER && run.label.kind === "spawn" ? run.queued : run.started);
  const starts = runs.filter(isMatch).map(shownAt).filter((it) => it !== NEVER && it.step > wholeAfter.step);
  return starts.concat(marks.filter((mark) => has(mark.text)), calls.filter((call) => has(call.bytes))).sort((a, b) => a.step - b.step);
}

export function drawFind(step) {
  const index = countBefore(matches, (match) => match.step >= step.step);
  const total = number(matches.length);
  const tally = matches[index] === step ? `${number(index + 1)} of ${total}` : `${total} found`;
  byId("found").textContent = !soughtText() ? "" : matches.length ? tally : "none";
  for (const id of ["find-previous", "find-next"]) byId(id).ariaDisabled = !matches.length;
}

// Goes round to the first after the last, and the other way too.
function findOnwards(isForwards) {
  if (!matches.length) return;
  hasSearched = true;
  const { step } = steps[position.place];
  const index = isForwards ? countBefore(matches, (it) => it.step > step) : countBefore(matches, (it) => it.step >= step) - 1;
  const match = matches.at(index % matches.length);
  jump({ place: placeOf(match), task: (position.view === "tasks" && match.run?.task) || position.task });
}

export function startFind(onChange) {
  byId("find").oninput = () => {
    [matches, hasSearched] = [search(), false];
    onChange();
  };
  findBox.onfocus = findBox.onpointerdown = () => {
    hasSearched = false;
  };
  byId("find").onkeydown = ({ key, shiftKey, target, isComposing }) => {
    if (key === "Enter" && target.tagName === "INPUT" && !isComposing) findOnwards(!shiftKey);
  };
  byId("find-previous").onclick = () => findOnwards(false);
  byId("find-next").onclick = () => findOnwards(true);
}
