// The buttons, the slider and the keys.

import { byId } from "./dom.js";
import { isEditingFind } from "./find.js";
import { clockTime, number } from "./format.js";
import { countBefore, end, placeOf, steps, turns, wholeAfter } from "./model.js";
import { VIEWS, goTo, jump, position } from "./position.js";

const turnsBefore = (step) => countBefore(turns, (turn) => turn.started.step >= step);
const moves = {
  previous: () => goTo(position.place - 1),
  next: () => goTo(position.place + 1),
  "previous-turn": () => goTo(placeOf(turns[turnsBefore(steps[position.place].step) - 1]?.started ?? wholeAfter)),
  "next-turn": () => goTo(placeOf(turns[turnsBefore(steps[position.place].step + 1)]?.started ?? end)),
};

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || isEditingFind()) return;
  const far = event.shiftKey ? "-turn" : "";
  const arrows = { ArrowLeft: moves[`previous${far}`], ArrowRight: moves[`next${far}`] };
  const others = { Home: () => goTo(0), End: () => goTo(Infinity), "/": () => byId("find-text").select() };
  const act = arrows[event.key] ?? (event.target.type !== "search" && others[event.key]);
  if (!act) return;
  event.preventDefault();
  act();
}

export function drawControls(step) {
  const { place, view } = position;
  byId("position").textContent = `${clockTime(step.at)} · step ${number(place + 1)} of ${number(steps.length)}`;
  byId("slider").value = place + 1;
  for (const id of ["previous", "previous-turn"]) byId(id).ariaDisabled = place === 0;
  for (const id of ["next", "next-turn"]) byId(id).ariaDisabled = place === steps.length - 1;
  for (const name of VIEWS) {
    byId(`show-${name}`).ariaPressed = name === view;
    byId(name).hidden = name !== view;
  }
}

export function startControls() {
  for (const [id, move] of Object.entries(moves)) byId(id).onclick = move;
  for (const view of VIEWS) Object.assign(byId(`show-${view}`), { hidden: false, onclick: () => jump({ view }) });
  byId("slider").max = steps.length;
  byId("slider").oninput = ({ target }) => goTo(target.value - 1);
  addEventListener("keydown", onKey);
}
