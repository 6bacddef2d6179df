// How long a run was held up, and by what.

import { count } from "./format.js";
import { countBefore, ran, readyOf, runsById } from "./model.js";
import { subject } from "./names.js";
import { isPoll, isTaskCode, onlyWakes } from "./tasks.js";

// A task is ready as soon as its timer is due or its socket is ready, which may be long before the
// macrotask that wakes it has its turn.
function firstToWait(run) {
  const cause = runsById.get(run.cause);
  return isPoll(run) && cause && onlyWakes(cause) ? cause : run;
}

export const wholeWaitOf = (run) => Math.max(0, run.started.at - readyOf(firstToWait(run)));

// If other code ran for most of the wait: the run that took the longest, and words for all of it.
export function holdUpOf(run) {
  const [first, wait] = [firstToWait(run), wholeWaitOf(run)];
  if (!wait) return null;
  const since = readyOf(first);
  // What queued it has to end first, and that goes without saying. What set a timer is another matter.
  const isOther = (other) => other.ended.step < run.started.step && (other.id !== run.cause || run.label.kind === "timer");
  let [blocker, longest, total, blockers] = [null, 0, 0, 0];
  for (let place = Math.max(0, countBefore(ran, (other) => other.started.at > since) - 1); place < run.place; place++) {
    const other = ran[place];
    const overlap = other.ended.at - Math.max(since, other.started.at);
    if (overlap <= 0 || !isOther(other)) continue;
    if (overlap > longest) [blocker, longest] = [other, overlap];
    total += overlap;
    blockers++;
  }
  if (total <= wait / 2) return null;
  const name = blocker.task === run.task && isTaskCode(blocker) ? "an earlier poll of the same task" : subject(blocker);
  return { blocker, text: longest > wait / 2 ? name : `${name} and ${count(blockers - 1, "shorter run")}` };
}
