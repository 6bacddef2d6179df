// The step, the view and the task that are shown. The address holds all three.

import { button, byId } from "./dom.js";
import { calls, hasEvents, placeOf, steps } from "./model.js";
import { tasksByNumber } from "./tasks.js";

// The page opens on the first. The calls on its sockets say more of a simulation than its queues do.
const LOOP_VIEWS = ["queues", "tasks", "slowest"];
export const VIEWS = calls.length ? ["events", ...LOOP_VIEWS] : [...LOOP_VIEWS, ...(hasEvents ? ["events"] : [])];
// Browsers limit how often the address may change.
const ADDRESS_INTERVAL_MS = 400;

export const position = { place: 0, view: VIEWS[0], task: null };
let onMove;
let addressTimer = null;

function address() {
  const { place, view, task } = position;
  return `#${place + 1}${view === VIEWS[0] ? "" : `&view=${view}`}${task ? `&task=${task.number}` : ""}`;
}

function readAddress() {
  const fields = new URLSearchParams(location.hash);
  return {
    place: (parseInt(location.hash.slice(1), 10) || 1) - 1,
    view: VIEWS.find((view) => view === fields.get("view")) ?? VIEWS[0],
    task: tasksByNumber.get(Number(fields.get("task"))) ?? null,
  };
}

function writeAddress() {
  addressTimer = null;
  if (location.hash === address()) return;
  history.replaceState(null, "", address());
  addressTimer = setTimeout(writeAddress, ADDRESS_INTERVAL_MS);
}

function move(change, before = { ...position }) {
  Object.assign(position, change);
  position.place = Math.max(0, Math.min(steps.length - 1, position.place));
  onMove(before);
}

// A step, which leaves nothing for the browser's Back.
export function goTo(place) {
  move({ place });
  if (addressTimer === null) writeAddress();
}

// A jump, which the browser's Back undoes.
export function jump(change) {
  const from = address();
  if (location.hash !== from) history.replaceState(null, "", from);
  move(change);
  if (address() !== from) history.pushState(null, "", address());
}

export const stepButton = (className, moment, ...children) => button(className, () => jump({ place: placeOf(moment) }), ...children);
export const taskButton = (className, task, ...children) => button(className, () => showTask(task), ...children);

// On a narrow screen the history is below the list of tasks.
export function showTask(task) {
  jump({ view: "tasks", task });
  byId("history").scrollIntoView({ block: "nearest" });
}

// Calls `draw` with the position before each move, and once now with none.
export function followPosition(draw) {
  onMove = draw;
  addEventListener("popstate", () => move(readAddress()));
  move(readAddress(), {});
}
