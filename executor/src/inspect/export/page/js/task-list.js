// The list of tasks, which Find narrows and each column sorts.

import { button, byId, element, line } from "./dom.js";
import { foundTasks } from "./find.js";
import { count, duration, number, shortPlace } from "./format.js";
import { List } from "./list.js";
import { shortName } from "./names.js";
import { position, showTask } from "./position.js";
import { fateOf, tasks } from "./tasks.js";

// Each column's first order.
const ORDERS = {
  spawned: (a, b) => a.number - b.number,
  fate: (a, b) => (fateOf(a) > fateOf(b)) - (fateOf(a) < fateOf(b)),
  polls: (a, b) => b.polls - a.polls,
  ran: (a, b) => b.ran - a.ran,
  waited: (a, b) => b.waited - a.waited,
};

const taskList = new List(byId("task-rows"));
const sorting = { column: "spawned", isReversed: false };
let listedTasks = tasks;

function taskRow(task) {
  const machine = task.machine === null ? [] : [element("bdi", "machine", task.machine), " "];
  const name = line("name", element("bdi", "", shortName(task)), line("place", ...machine, shortPlace(task.location)));
  const figures = [number(task.polls), duration(task.ran), duration(task.waited)].map((text) => line("figure", text));
  const face = button("columns", () => showTask(task), name, element("span", `fate ${fateOf(task)}`, fateOf(task)), ...figures);
  face.ariaCurrent = task === position.task;
  face.dataset.key = `task ${task.number}`;
  return element("li", "", face);
}

export function drawTaskList(revealed = listedTasks.indexOf(position.task)) {
  taskList.show(listedTasks, taskRow, revealed);
}

// Call it when Find's text has changed. Text that no task has leaves them all.
export function arrangeTasks() {
  const found = foundTasks();
  listedTasks = (found.length ? found : [...tasks]).sort(ORDERS[sorting.column]);
  if (sorting.isReversed) listedTasks.reverse();
  const all = count(tasks.length, "task");
  byId("task-tally").textContent = found.length ? `${number(found.length)} of ${all} match Find` : all;
  for (const head of byId("task-columns").children) {
    const isSorted = head.value === sorting.column;
    head.ariaPressed = isSorted;
    head.dataset.arrow = !isSorted ? "" : sorting.isReversed ? " ↑" : " ↓";
  }
}

export function startTaskList() {
  for (const head of byId("task-columns").children) {
    head.onclick = () => {
      Object.assign(sorting, { column: head.value, isReversed: head.value === sorting.column && !sorting.isReversed });
      arrangeTasks();
      drawTaskList(0);
    };
  }
  arrangeTasks();
}
