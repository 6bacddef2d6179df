// The slowest turns and the longest waits: a few under the timeline, and more in their own view.

import { button, byId, element, line } from "./dom.js";
import { capital, clockTime, duration } from "./format.js";
import { List } from "./list.js";
import { placeOf, ran, tookOf, turns, waitOf } from "./model.js";
import { subject, turnName } from "./names.js";
import { jump, stepButton } from "./position.js";

const [RANKED, UNDER_TIMELINE] = [100, 3];

// The items with the greatest times, and none with no time. A typed array sorts far quicker.
function rank(items, timeOf, describe) {
  const times = new Float64Array(items.map(timeOf));
  const least = Math.max(1, times.slice().sort().at(-RANKED) ?? 0);
  const greatest = items.filter((_, index) => times[index] >= least).sort((a, b) => timeOf(b) - timeOf(a));
  return greatest.slice(0, RANKED).map((item) => ({ time: timeOf(item), ...describe(item) }));
}

const describeTurn = (turn) => ({
  moment: turn.slowest.started,
  text: `${turnName(turn)}: ${subject(turn.slowest)} took ${duration(tookOf(turn.slowest))}`,
});
const describeWait = (run) => ({ moment: run.started, text: capital(subject(run)) });

const rankings = Object.entries({ turns: rank(turns, (turn) => turn.took, describeTurn), waits: rank(ran, waitOf, describeWait) })
  .map(([name, entries]) => ({ name, entries, list: new List(byId(`ranked-${name}`)) }));

function rankedRow({ time, moment, text }) {
  const show = () => jump({ place: placeOf(moment), view: "queues" });
  const face = button("", show, line("figure", element("b", "", duration(time))), element("span", "deed", text));
  face.title = `${text}, at ${clockTime(moment.at)}`;
  return element("li", "", face);
}

export function drawSlowest() {
  for (const { entries, list } of rankings) list.show(entries, rankedRow);
}

export function startSlowest() {
  const link = ({ time, moment, text }) => Object.assign(stepButton("link", moment, duration(time)), { title: text });
  for (const { name, entries } of rankings) {
    byId(`longest-${name}`).hidden = !entries.length;
    byId(`longest-${name}`).append(...entries.slice(0, UNDER_TIMELINE).map(link));
  }
}
