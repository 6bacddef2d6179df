// The whole recording to scale: how long its turns took, and who ran when.

import { byId } from "./dom.js";
import { clockTime, duration } from "./format.js";
import { countBefore, deviations, failure, isMacrotask, placeOf, ran, span, turns } from "./model.js";
import { shortName } from "./names.js";
import { goTo, jump } from "./position.js";
import { isTaskCode, machineOf, machines } from "./tasks.js";

// In pixels. The gutter holds the lanes' names.
const [GUTTER, INSET, AXIS, BARS, LANE, TICK_GAP] = [74, 5, 16, 30, 13, 90];
// How far from a bar a click may land.
const SNAP = 6;
const MACHINE_LANES = 8;

const overview = byId("overview");
const longestTook = turns.reduce((longest, turn) => Math.max(longest, turn.took), 0);
// A virtual clock may have stood still in every turn.
const lanesTop = AXIS + (longestTook ? BARS + 2 : 0);

const ownLanes = machines.length
  ? machines.slice(0, MACHINE_LANES).map((name) => ({ name, runs: ran.filter((run) => machineOf(run) === name) }))
  : [
      { name: "macrotasks", runs: ran.filter(isMacrotask) },
      { name: "microtasks", runs: ran.filter((run) => !isMacrotask(run)) },
    ];
if (machines.length > MACHINE_LANES) {
  const others = new Set(machines.slice(MACHINE_LANES));
  ownLanes.push({ name: `${others.size} more`, runs: ran.filter((run) => others.has(machineOf(run))) });
}

let [lanes, overviewWidth] = [ownLanes, 0];
// For each column of pixels, the slowest turn in it.
let peaks = [];

const scaleWidth = () => overviewWidth - GUTTER - 2 * INSET;
const xOf = (at) => Math.floor(GUTTER + INSET + Math.max(0, (at - span.from) / (span.length || 1)) * scaleWidth());

function makePen() {
  const style = getComputedStyle(overview);
  const context = overview.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${style.fontFamily}`;
  const dip = (colour) => (context.fillStyle = style.getPropertyValue(`--${colour}`));
  const measure = (text) => context.measureText(text).width;
  return {
    measure,
    fill(colour, ...rectangle) {
      dip(colour);
      context.fillRect(...rectangle);
    },
    write(colour, text, x, y, room = Infinity) {
      let letters = [...text].slice(0, 24);
      while (measure(letters.join("")) > room) letters = [...letters.slice(0, -2), "…"];
      dip(colour);
      context.fillText(letters.join(""), x, y);
    },
  };
}

function drawAxis(pen, height) {
  const rough = Math.max(1, (span.length * TICK_GAP) / scaleWidth());
  const gap = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  for (let n = 0; n < scaleWidth() / TICK_GAP; n++) {
    const at = (Math.ceil(span.from / gap) + n) * gap;
    const [x, text] = [xOf(at), clockTime(at)];
    pen.fill("line", x, 0, 1, height);
    if (x + 4 + pen.measure(text) < overviewWidth) pen.write("faint", text, x + 4, 10);
  }
}

// A bar's height is its turn's time, so one slow turn stands out however many are round it.
function drawTurns(pen) {
  peaks = new Array(overviewWidth);
  for (const turn of turns) {
    const from = xOf(turn.started.at);
    const to = Math.max(from + 2, xOf(turn.started.at + turn.took));
    for (let x = from; x < to; x++) if (turn.took > (peaks[x]?.took ?? 0)) peaks[x] = turn;
  }
  peaks.forEach(({ took }, x) => {
    const height = Math.max(1, Math.round((took / longestTook) * BARS));
    pen.fill(took > longestTook / 2 ? "ink" : "faint", x, AXIS + BARS - height, 1, height);
  });
  pen.write("faint", "turns, up to", 0, AXIS + 12, GUTTER - 4);
  pen.write("ink", duration(longestTook), 0, AXIS + 25);
}

function drawLane(pen, { name, runs }, top) {
  const colours = new Array(overviewWidth);
  for (const run of runs) {
    const from = xOf(run.started.at);
    colours.fill(isMacrotask(run) ? "macrotask" : "microtask", from, Math.max(from + 2, xOf(run.ended.at)));
  }
  colours.forEach((colour, x) => pen.fill(colour, x, top + 2, 1, LANE - 4));
  pen.write("faint", name, 0, top + 10, GUTTER - 4);
}

// The chosen task gets a lane too.
export function drawOverview(task) {
  const ofTask = task && { name: shortName(task), runs: ran.filter((run) => run.task === task && isTaskCode(run)) };
  lanes = ofTask ? [...ownLanes, ofTask] : ownLanes;
  const height = lanesTop + lanes.length * LANE;
  overviewWidth = overview.clientWidth;
  overview.style.height = `${height}px`;
  [overview.width, overview.height] = [overviewWidth * devicePixelRatio, height * devicePixelRatio];
  overview.ariaLabel = `The whole recording to scale, with lanes for ${lanes.map((lane) => lane.name).join(", ")}`;
  if (scaleWidth() <= 0) return;
  const pen = makePen();
  pen.fill("page", GUTTER, AXIS, overviewWidth, height);
  drawAxis(pen, height);
  if (longestTook) drawTurns(pen);
  lanes.forEach((lane, place) => drawLane(pen, lane, lanesTop + place * LANE));
  for (const { at } of [...deviations, ...(failure ? [failure] : [])]) pen.fill("deviation", xOf(at) - 1, AXIS - 3, 3, height);
}

export function placeCursor(step) {
  byId("cursor").style.left = `${xOf(step.at)}px`;
}

function nearestRun(runs, x) {
  const at = span.from + ((x - GUTTER - INSET) / scaleWidth()) * span.length;
  const place = Math.max(0, countBefore(runs, (run) => run.started.at > at) - 1);
  const [run, next] = [runs[place], runs[place + 1]];
  return next && next.started.at - at < at - run.ended.at ? next : run;
}

function runAt({ offsetX: x, offsetY: y }) {
  const near = y < lanesTop ? peaks.slice(Math.max(0, x - SNAP), x + SNAP).filter(Boolean) : [];
  if (near.length) return near.reduce((a, b) => (b.took > a.took ? b : a)).slowest;
  return nearestRun(lanes[Math.floor((y - lanesTop) / LANE)]?.runs ?? ran, x);
}

export function startOverview() {
  const goBy = (go) => (event) => {
    const run = runAt(event);
    if (run) go(placeOf(run.started));
  };
  const [click, drag] = [goBy((place) => jump({ place })), goBy(goTo)];
  // A finger that comes down may be about to scroll, so only its tap counts.
  overview.onclick = click;
  overview.onpointerdown = (event) => event.pointerType === "mouse" && event.button === 0 && click(event);
  overview.onpointermove = (event) => event.pointerType === "mouse" && event.buttons === 1 && drag(event);
}
