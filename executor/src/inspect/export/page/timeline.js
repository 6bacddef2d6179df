// The timeline: the whole recording to scale, and the turns near the current step in order.

const byId = (id) => document.getElementById(id);
const [overview, strip] = [byId("overview"), byId("strip")];
const span = { from: steps[0]?.at ?? 0, length: (steps.at(-1)?.at ?? 0) - (steps[0]?.at ?? 0) };
// How many runs the strip has on each side of the current one.
const REACH = 40;
// Leaves room for the cursor at each end of the overview.
const INSET = 5;

function button(className, target, ...children) {
  const made = element("button", className, ...children);
  made.onclick = () => goTo(placeOf(target));
  return made;
}

const xOf = (at, width) => INSET + Math.max(0, (at - span.from) / (span.length || 1)) * (width - 2 * INSET);

// For each of the two lanes, which columns of pixels have a run in them.
let lanes = [];
function lanesFor(width) {
  if (lanes[0]?.length !== width) {
    lanes = [new Uint8Array(width), new Uint8Array(width)];
    for (const run of ran) {
      const from = Math.floor(xOf(run.started.at, width));
      lanes[isMacrotask(run) ? 0 : 1].fill(1, from, Math.max(from + 2, xOf(run.ended.at, width)));
    }
  }
  return lanes;
}

function drawOverview(step) {
  const [width, height, scale] = [overview.clientWidth, overview.clientHeight, devicePixelRatio];
  [overview.width, overview.height] = [width * scale, height * scale];
  const pen = overview.getContext("2d");
  const style = getComputedStyle(overview);
  const fill = (colour, ...rectangle) => {
    pen.fillStyle = style.getPropertyValue(`--${colour}`);
    pen.fillRect(...rectangle);
  };
  pen.scale(scale, scale);
  pen.font = `11px ${style.fontFamily}`;
  fill("page", 0, 16, width, 26);

  const rough = Math.max(1, (span.length * 90) / width);
  const gap = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  for (let n = 0; n < width / 90; n++) {
    const at = (Math.ceil(span.from / gap) + n) * gap;
    const x = Math.round(xOf(at, width));
    fill("line", x, 0, 1, 42);
    pen.fillStyle = style.getPropertyValue("--faint");
    if (x + 4 + pen.measureText(clockTime(at)).width < width) pen.fillText(clockTime(at), x + 4, 10);
  }
  lanesFor(width).forEach((columns, lane) => {
    columns.forEach((isBusy, x) => isBusy && fill(lane ? "microtask" : "macrotask", x, 19 + 11 * lane, 1, 9));
  });
  // It ends where the current bar begins, so that it does not hide a short one.
  const x = Math.floor(xOf(step.at, width)) - 2;
  fill("ink", x, 13, 2, 31);
  fill("ink", x - 3, 13, 8, 3);
}

overview.onpointerdown = overview.onpointermove = (event) => {
  if (event.buttons !== 1) return;
  const at = span.from + ((event.offsetX - INSET) / (overview.clientWidth - 2 * INSET)) * span.length;
  const run = ran[Math.max(0, countBefore(ran, (run) => run.started.at > at) - 1)];
  const next = ran[run?.place + 1];
  if (run) goTo(placeOf((next && next.started.at - at < at - run.ended.at ? next : run).started));
};

const turnName = (turn) => (turn.number === null ? "Checkpoint" : `Turn ${number(turn.number)}`);

function chip(run, step, current) {
  const when = run === current ? "current" : run.started.step > step.step ? "later" : "";
  const title = isPoll(run) ? (run.label.name ?? "task") : noun(run).replace(/'s future| callback| code/, "");
  const said = run.marks.slice(0, 9).map((mark) => mark.text.slice(0, 40)).join(", ");
  const detail = said || (isPoll(run) ? "" : run.label.name) || shortPlace(run) || "\u00a0";
  const made = button(`chip ${run.label.queue} ${when}`, run.started, line("", element("b", "", title)), line("", detail));
  if (run.label.machine !== null) made.firstChild.prepend(element("bdi", "", run.label.machine), " ");
  made.title = `${capital(subject(run))}: ${duration(run.ended.at - run.started.at)} at ${clockTime(run.started.at)}`;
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

function drawStrip(step, [current]) {
  const centre = current?.place ?? Math.max(0, latestAt(step));
  const shown = ran.slice(Math.max(0, centre - REACH), centre + REACH);
  const chips = new Map(shown.map((run) => [run, chip(run, step, current)]));
  const row = element("div", "turns");
  shown.forEach((run, place) => {
    const { turn } = run;
    if (turn !== shown[place - 1]?.turn) {
      const title = line("", turnName(turn) + (turn.took ? ` · ${duration(turn.took)}` : ""));
      row.append(element("div", turn === current?.turn ? "turn current" : "turn", title, element("div")));
    }
    row.lastChild.lastChild.append(chips.get(run));
  });
  strip.replaceChildren(row);
  const middle = chips.get(ran[centre]);
  if (middle) strip.scrollLeft = middle.offsetLeft + middle.offsetWidth / 4 - strip.clientWidth / 2;
  if (!current) chips.get(ran[latestAt(step)])?.classList.add("last");
  const cause = runsById.get(current?.cause);
  if (cause) row.append(arrow(row, chips.get(cause), chips.get(current)));
}

function listLongestTurns() {
  const longest = turns.filter((turn) => turn.took > 0).sort((a, b) => b.took - a.took).slice(0, 3);
  const links = longest.map((turn) => {
    const link = button("link", turn.slowest.started, duration(turn.took));
    link.title = `${turnName(turn)}. Its slowest part is ${subject(turn.slowest)}.`;
    return link;
  });
  if (links.length) byId("longest").append("Longest turns:", ...links);
}

