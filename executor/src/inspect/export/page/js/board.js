// The view of the queues: what runs, what waits, and the marks so far.

import { card, hasThirdLine } from "./cards.js";
import { byId, element } from "./dom.js";
import { clockTime, number } from "./format.js";
import { List } from "./list.js";
import { countBefore, marks } from "./model.js";
import { shortName, subject, unplaced } from "./names.js";
import { stepButton } from "./position.js";
import { machineOf, onlyDrops } from "./tasks.js";

const LISTED_MARKS = 40;

const listOf = (panel) => byId(panel).querySelector("ol");
const tally = (panel, text) => byId(panel).querySelector("small").replaceChildren(text || "");
const queueLists = ["microtasks", "macrotasks", "pending"].map((panel) => [panel, new List(listOf(panel))]);

function markRow(mark, step) {
  const { run } = mark;
  const author = run?.task ? shortName(run.task) : run ? unplaced(run).replace(/^the /, "") : "outside the loop";
  const machine = run && machineOf(run) !== null ? ` on ${machineOf(run)}` : "";
  const face = stepButton("", mark, element("bdi", "text", mark.text));
  if (run || !mark.isDeviation) face.append(element("bdi", "author line", author + machine));
  face.title = `${clockTime(mark.at)}${run ? `, in ${subject(run)}` : ""}`;
  face.dataset.key = `mark ${mark.step}`;
  return element("li", `${mark.isDeviation ? "deviation" : (run?.label.queue ?? "")}${mark === step ? " changed" : ""}`, face);
}

function listMarks(step) {
  const total = countBefore(marks, (mark) => mark.step > step.step);
  const earlier = Math.max(0, total - LISTED_MARKS);
  const rows = marks.slice(earlier, total).map((mark) => markRow(mark, step));
  if (earlier) rows.unshift(element("li", "more", stepButton("link", marks[earlier - 1], `${number(earlier)} earlier`)));
  listOf("marks").replaceChildren(...rows);
  tally("marks", total && number(total));
}

export function drawBoard(step, state) {
  const [current] = state.running;
  listOf("running").replaceChildren(...state.running.map((run) => card(run, step)));
  tally("running", current && (onlyDrops(current) ? "only a drop" : `a ${current.label.queue}`));
  byId("running").className = current?.label.queue ?? "";
  listMarks(step);
  for (const [panel, list] of queueLists) {
    const waiting = state[panel];
    tally(panel, waiting.length && number(waiting.length));
    listOf(panel).classList.toggle("tall", waiting.some((run) => hasThirdLine(run, step)));
    // The entry that this step has added, or else the front.
    list.show(waiting, (run) => card(run, step), Math.max(0, waiting.indexOf(step.run)));
  }
  listOf("marks").scrollTop = listOf("marks").scrollHeight;
}
