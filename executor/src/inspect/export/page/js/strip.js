// The turns near the current step in order, with an arrow from the cause of what runs.

import { byId, element, line } from "./dom.js";
import { capital, clockTime, duration, shortPlace } from "./format.js";
import { latestAt, ran, runsById, tookOf } from "./model.js";
import { noun, shortName, subject, turnName } from "./names.js";
import { stepButton } from "./position.js";
import { isPoll, machineOf, onlyDrops } from "./tasks.js";

// How many runs it has on each side of the current one.
const REACH = 24;

function chip(run, step, current) {
  const when = run === current ? "current" : run.started.step > step.step ? "later" : "";
  const title = isPoll(run) && run.task ? shortName(run.task) : run.socket ? "socket" : noun(run).replace(/'s future| callback| code| operation/, "");
  const said = onlyDrops(run) ? "dropped" : run.marks.slice(0, 9).map((mark) => mark.text.slice(0, 40)).join(", ");
  const detail = said || (isPoll(run) ? "" : run.task?.name) || shortPlace(run.label.location) || "\u00a0";
  const made = stepButton(`chip ${run.label.queue} ${when}`, run.started, line("", element("b", "", title)), line("", detail));
  if (machineOf(run) !== null) made.prepend(line("machine", machineOf(run)));
  made.title = `${capital(subject(run))}: ${duration(tookOf(run))} at ${clockTime(run.started.at)}`;
  made.tabIndex = -1;
  return made;
}

// From under the cause, or from the edge if that is out of reach, to under its effect.
function arrow(row, cause, effect) {
  const origin = row.getBoundingClientRect();
  const foot = (chip) => {
    const { left, width, bottom } = chip.getBoundingClientRect();
    return [left + width / 2 - origin.left, bottom - origin.top];
  };
  const [x, y] = foot(effect);
  const from = cause ? `M${foot(cause)} v10 q0,6 6,6` : `M0,${y + 16}`;
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  path.setAttribute("d", `${from} H${x - 6} q6,0 6,-6 V${y + 1} m-4,5 l4,-5 l4,5`);
  svg.append(path);
  return svg;
}

export function drawStrip(step, { running: [current] }) {
  const centre = current?.place ?? Math.max(0, latestAt(step));
  const shown = ran.slice(Math.max(0, centre - REACH), centre + REACH);
  const chips = new Map(shown.map((run) => [run, chip(run, step, current)]));
  const [strip, row] = [byId("strip"), element("div", "turns")];
  shown.forEach((run, place) => {
    const { turn } = run;
    if (turn !== shown[place - 1]?.turn) {
      const title = line("", element("span", "", turnName(turn) + (turn.took ? ` · ${duration(turn.took)}` : "")));
      row.append(element("div", turn === current?.turn ? "turn current" : "turn", title, element("div")));
    }
    row.lastChild.lastChild.append(chips.get(run));
  });
  if (!current) chips.get(ran[latestAt(step)])?.classList.add("last");
  strip.replaceChildren(row);
  const middle = chips.get(ran[centre]);
  if (middle) strip.scrollLeft = middle.offsetLeft + middle.offsetWidth / 4 - strip.clientWidth / 2;
  const cause = current?.sender?.run ?? runsById.get(current?.cause);
  if (cause) row.append(arrow(row, chips.get(cause), chips.get(current)));
}
