// The ordering corpus, as wasm.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after } from "node:test";
import { launch } from "./browser.js";
import { scopes } from "./scope.js";

const browser = await launch();
after(() => browser.close());
const { inPage } = scopes(browser);

// Each of these runs in the page, and gives the ids of the programs whose trace differs.

function differOnTheVirtualClock(cases) {
  const differs = ({ program, trace }) =>
    [false, true].some((records) => wasm.virtual_trace(program, records).join() !== trace.join());
  return cases.filter(differs).map(({ id }) => id);
}

function differWhenStepsTakeTime(cases) {
  const seeds = Array.from({ length: 64 }, (_, seed) => seed);
  const differs = ({ program, trace, hasTimers }) =>
    hasTimers &&
    seeds.some((seed) => wasm.trace_with_slow_steps(program, seed).join() !== trace.join());
  return cases.filter(differs).map(({ id }) => id);
}

async function differOnTheRealClock(cases) {
  const [left, ids] = [[...cases], []];
  const runSome = async () => {
    for (let next; (next = left.pop()); ) {
      const trace = await wasm.real_trace(next.program, next.trace.length);
      if (trace.join() !== next.trace.join()) ids.push(next.id);
    }
  };
  await Promise.all(Array.from({ length: 8 }, runSome));
  return ids;
}

// How many programs of each file fit the real clock.
const FITTING = { timers: 34, immediates: 200, priorities: 200, frames: 200, promises: 197 };

for (const [file, fitting] of Object.entries(FITTING)) {
  const lines = readFileSync(new URL(`../ordering/${file}.jsonl`, import.meta.url), "utf8");
  const cases = lines.trim().split("\n").map((line) => {
    const { id, program, trace } = JSON.parse(line);
    const hasTimers = /"(timeout|interval|sleep)"/.test(line);
    return { id, program: JSON.stringify(program), trace, hasTimers };
  });

  inPage(`${file}: every program, on the virtual clock`, async ({ scope }) => {
    assert.equal(cases.length, 200);
    assert.deepEqual(await scope.evaluate(differOnTheVirtualClock, cases), []);
  });

  inPage(`${file}: the programs that fit, on the real clock`, async ({ scope, context }) => {
    // A program fits unless its order rests on timers that tie only when steps take no time.
    const unfit = await scope.evaluate(differWhenStepsTakeTime, cases);
    let left = cases.filter(({ id }) => !unfit.includes(id));
    assert.equal(left.length, fitting);
    await scope.evaluate(() => wasm.attach_strictly());
    // A stall of 40 ms rightly changes the order of timers, so only their programs get another go.
    for (let round = 1; round <= 4 && left.length > 0; round++) {
      const ids = await scope.evaluate(differOnTheRealClock, left);
      context.diagnostic(`round ${round}: ${left.length - ids.length} of ${left.length} agree`);
      left = left.filter(({ id }) => ids.includes(id));
      if (!left.every(({ hasTimers }) => hasTimers)) break;
    }
    assert.deepEqual(left.map(({ id }) => id), []);
  });
}
