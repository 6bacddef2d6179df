// The loop in a page and in a worker. The functions given to `evaluate` run there.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { after } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { launch } from "./browser.js";
import { scopes } from "./scope.js";

// For each request that was never answered, a promise of its closing.
const unanswered = [];
const browser = await launch({
  "/hello": (response) => response.end("Hello"),
  "/never": (response) => unanswered.push(once(response, "close")),
  async "/once-never-is-asked"(response) {
    while (unanswered.length === 0) await pause(5);
    response.end();
  },
});
after(() => browser.close());
const { inPage, inBoth } = scopes(browser);

const call = (scope, name, ...rest) =>
  scope.evaluate(([name, rest]) => wasm[name](...rest), [name, rest]);

// Waits for `length` entries, and a little for any that should not come.
const entriesOf = (scope, length) =>
  scope.evaluate(async (length) => {
    await until(() => entries.length >= length);
    await pause(150);
    return entries.splice(0);
  }, length);

async function expectErrors(errors, ...patterns) {
  while (errors.length < patterns.length) await pause(5);
  for (const pattern of patterns) assert.match(errors.shift(), pattern);
}

// Input and frames

const orders = JSON.parse(readFileSync(new URL("../clicks/orders.json", import.meta.url)));

inPage("a real click and a dispatched one give the orders of JavaScript's", async ({ scope }) => {
  await call(scope, "two_listeners");
  await scope.click("button");
  assert.deepEqual(await entriesOf(scope, 8), orders.click);
  await call(scope, "click_from_a_task");
  assert.deepEqual(await entriesOf(scope, 8), orders.dispatchEvent);
  // To the loop, a script is the outside world.
  await scope.evaluate(() => document.querySelector("button").click());
  assert.deepEqual(await entriesOf(scope, 8), orders.click);
});

inPage("a click's microtasks run before the next event and the paint", async ({ scope }) => {
  await scope.evaluate(() => {
    const button = document.querySelector("button");
    // Asked for ahead of the handler, so nothing that it asks of the browser can come sooner.
    button.addEventListener("mousedown", () => {
      requestAnimationFrame(() => log(`frame sees ${button.innerText}`));
    });
    wasm.chain_on_press();
    button.addEventListener("mousedown", () => log(`next listener sees ${button.innerText}`));
    button.addEventListener("mouseup", () => log(`next event sees ${button.innerText}`));
  });
  await scope.click("button");
  const entries = await entriesOf(scope, 5);
  assert.deepEqual(entries.slice(0, 3), ["handler", "chain ended", "next listener sees Pressed"]);
  assert.deepEqual(entries.slice(3).sort(), ["frame sees Pressed", "next event sees Pressed"]);
});

inPage("a listener can remove itself", async ({ scope }) => {
  await call(scope, "listener_that_removes_itself");
  await scope.click("button", { clickCount: 2 });
  assert.deepEqual(await entriesOf(scope, 1), ["clicked"]);
});

inPage("a flood of macrotasks stops neither input nor painting", async ({ scope }) => {
  const box = await scope.locator("button").boundingBox();
  await scope.evaluate(() => void (self.turns = wasm.flood()));
  const pictures = new Set();
  for (let click = 0; click < 3; click++) {
    await scope.evaluate(async () => {
      const text = () => document.querySelector("button").innerText;
      const before = text();
      await until(() => text() !== before);
    });
    pictures.add((await scope.screenshot()).toString("base64"));
    await scope.mouse.click(box.x + 5, box.y + 5);
  }
  assert.equal(pictures.size, 3);
  assert.ok((await scope.evaluate(() => turns)) > 3);
});

inBoth("frames are the browser's", ({ scope }) => call(scope, "frames_have_the_browsers_timestamps"));

// Timers

inBoth("timers are never early", ({ scope }) => call(scope, "never_early"));

inBoth("timers are not early even if the browser's are", async ({ scope }) => {
  await scope.evaluate(() => {
    const { setTimeout } = self;
    self.setTimeout = (callback, delay) => setTimeout(callback, delay / 4);
  });
  await call(scope, "never_early");
});

inPage("a delay over 2³¹ − 1 ms is kept", async ({ scope }) => {
  const LONGEST = 2 ** 31 - 1;
  // Chromium would wrap this to under three hours.
  await call(scope, "log_after", 2 ** 32 + 10_000_000);
  const steps = await scope.evaluate(async () => {
    const now = performance.now.bind(performance);
    let skipped = 0;
    performance.now = () => now() + skipped;
    const steps = [];
    while (entries.length === 0) {
      steps.push(asked.delays.at(-1));
      skipped += steps.at(-1);
      asked.timers.forEach((fire) => fire());
      await until(() => asked.timers.size + entries.length > 0);
    }
    return steps;
  });
  assert.deepEqual(steps.slice(0, 2), [LONGEST, LONGEST]);
  assert.equal(steps.length, 3);
  assert.ok(Math.abs(steps[2] - 10_000_000) < 600_000, `${steps}`);
});

inPage("many timers share one of the browser's", async ({ scope }) => {
  const timers = await scope.evaluate(async () => {
    for (let hours = 1000; hours > 0; hours--) wasm.log_after(hours * 3_600_000);
    await until(() => asked.timers.size > 0);
    await pause(100);
    return [asked.timers.size, asked.delays.length];
  });
  assert.deepEqual(timers, [1, 1]);
});

inPage("a chain of sleeps never nests the browser's timers", async ({ scope }) => {
  await call(scope, "sleep_in_a_chain", 50);
  const { delays, nested } = await scope.evaluate(() => asked);
  assert.ok(delays.length > 5 && delays.every((delay) => delay <= 1), `${delays}`);
  assert.equal(nested, 0);
});

inBoth("an idle loop sets no browser timer, and asks for nothing", async ({ scope }) => {
  await call(scope, "work_and_fall_idle");
  const [before, later, timers] = await scope.evaluate(async () => {
    const before = asked.count;
    await pause(500);
    return [before, asked.count, asked.timers.size + asked.intervals.size];
  });
  assert.ok(before > 0);
  assert.deepEqual([later, timers], [before, 0]);
});

// Closes the ports of the loop's first `count` channels as it uses them, as Safari might, while it
// sleeps `times` times. Returns how many channels it used.
const sleepWithClosedPorts = (scope, count, times) =>
  scope.evaluate(
    async ([count, times]) => {
      const [{ postMessage }, senders] = [MessagePort.prototype, new Set()];
      MessagePort.prototype.postMessage = function (message) {
        if (senders.add(this).size <= count) this.close();
        postMessage.call(this, message);
      };
      const stalled = pause(20_000).then(() => Promise.reject(new Error("the loop has stalled")));
      await Promise.race([wasm.sleep_in_a_chain(times), stalled]);
      return senders.size;
    },
    [count, times],
  );

inBoth("a loop whose ports are closed gets new ones", async ({ scope }) => {
  const channels = await sleepWithClosedPorts(scope, 1, 50);
  // A busy machine may make a message late enough to cost another.
  assert.ok(channels >= 2 && channels < 10, `${channels}`);
});

inBoth("a loop goes on even if each new port is closed too", async ({ scope }) => {
  assert.ok((await sleepWithClosedPorts(scope, 1000, 3)) >= 2);
});

inBoth("the virtual clock needs no browser", async ({ scope }) => {
  assert.equal(await call(scope, "hours_slept_virtually"), 3);
  assert.equal(await scope.evaluate(() => asked.count), 0);
});

// JavaScript

inBoth("a fetch can be awaited", async ({ scope }) => {
  const url = await scope.evaluate(() => `${location.origin}/hello`);
  assert.equal(await call(scope, "fetch_text", url), "Hello");
});

inPage("aborting a task aborts its fetch, and the server sees that", async ({ scope }) => {
  await call(scope, "abort_a_fetch");
  assert.equal(unanswered.length, 1);
  await unanswered[0];
});

inBoth("a wake from JavaScript runs in the browser's own checkpoint", async ({ scope }) => {
  const entries = await scope.evaluate(async () => {
    const { promise, resolve } = Promise.withResolvers();
    wasm.log_when_settled(promise);
    await pause(20);
    resolve();
    // No task of the browser's can run before this ends.
    for (let microtask = 0; microtask < 10; microtask++) await null;
    return [...self.entries];
  });
  assert.deepEqual(entries, ["from_js", "JsFuture"]);
});

inBoth("promises convert both ways", async ({ scope }) => {
  const outcomes = await scope.evaluate(async () => {
    const [value, error] = [{}, new Error()];
    return [
      (await wasm.round_trip(pause(5).then(() => value))) === value,
      await wasm.round_trip(Promise.reject(error)).catch((thrown) => thrown === error),
      await wasm.abandoned().catch((thrown) => thrown.message),
    ];
  });
  assert.deepEqual(outcomes.slice(0, 2), [true, true]);
  assert.match(outcomes[2], /abandoned/);
});

inPage("a rejection that nothing observes is reported once", async ({ scope, errors }) => {
  await scope.evaluate(() => (wasm.ignore(Promise.reject(1)), pause(100)));
  await expectErrors(errors, /^microtick: .*javascript\.rs/);
});

inBoth("a converted promise's reactions run before the next macrotask", async ({ scope }) => {
  await call(scope, "conversions_beat_macrotasks");
  assert.deepEqual(await entriesOf(scope, 4), ["awaited", "immediate", "reaction", "timeout"]);
});

inBoth("it works beside wasm-bindgen-futures", async ({ scope }) => {
  assert.equal(await call(scope, "beside_wasm_bindgen_futures"), 5050);
});

// winit

inPage("a winit app's tasks get its window, clicks and frames, under a flood", async ({ scope }) => {
  await call(scope, "winit_app");
  assert.deepEqual(await entriesOf(scope, 3), ["returned", "frame with no window", "window"]);
  await scope.click("canvas");
  const afterClick = ["pressed", "microtask", "released", "frame", "redraw"];
  assert.deepEqual(await entriesOf(scope, 7), [...afterClick, "exiting", "tasks dropped"]);
});

// The life of a loop

inBoth("every kind of work from outside wakes the loop", async ({ scope }) => {
  assert.equal(await call(scope, "work_from_outside_wakes_the_loop"), 12);
});

inBoth("scopes and values hold through every way of making work", async ({ scope }) => {
  assert.equal(await call(scope, "scopes_and_values_hold"), 30);
});

inBoth("a recording has the task and its mark", async ({ scope }) => {
  const names = JSON.parse(await call(scope, "record")).traceEvents.map(({ name }) => name);
  assert.ok(names.includes("saved") && names.some((name) => /\bsave\b/.test(name)), `${names}`);
});

inBoth("a dropped loop leaves nothing behind, and another can follow", async ({ scope, errors }) => {
  assert.equal(await scope.evaluate(() => (wasm.drop_a_busy_loop(), asked.timers.size)), 0);
  assert.equal(await scope.evaluate(() => asked.intervals.size), 0);
  // What is ready gets the grace period. What would need a wait cannot.
  assert.deepEqual(await entriesOf(scope, 3), ["microtask", "immediate", "task dropped"]);
  await expectErrors(errors, /^microtick: .*life\.rs/);
  await call(scope, "sleep_in_a_chain", 2);
});

// Failures

async function expectStopped(scope) {
  await scope.evaluate(() => entries.splice(0));
  await scope.click("button");
  assert.deepEqual(await entriesOf(scope, 0), []);
}

inPage("a panic is printed with its task's name, and stops the loop", async ({ scope, errors }) => {
  await call(scope, "panic_in_a_task");
  await expectErrors(
    errors,
    /^microtick: the task "save" spawned at .*failures\.rs.* panicked at .*\nthe disk is full$/,
    /the event loop has stopped, because the task "save"/,
    /^uncaught: unreachable/,
  );
  await expectStopped(scope);
});

inPage("a handler's panic stops the loop", async ({ scope, errors }) => {
  await call(scope, "panic_in_a_handler");
  await scope.click("button");
  await expectErrors(errors, /panicked at .*\nwrong button$/, /has stopped/, /^uncaught/);
  await expectStopped(scope);
});

inPage("an exception through a task stops the loop, and names it", async ({ scope, errors }) => {
  await call(scope, "throw_in_a_task");
  await expectErrors(errors, /has stopped, because the task "parse"/, /^uncaught: bad input/);
  await expectStopped(scope);
});

for (const [how, remedy] of Object.entries({
  spawn: /failures\.rs.*\n`spawn` needs an event loop.*microtick_web::attach/,
  block_on: /failures\.rs.*\n`block_on` cannot sleep in a browser.*microtick_web::attach/,
  run: /failures\.rs.*\n`run` cannot sleep in a browser/,
  stuck: /waits for something that is no timer/,
  attach_with: /failures\.rs.*\n.*has an event loop already/,
})) {
  inPage(`misuse panics with the remedy: ${how}`, async ({ scope, errors }) => {
    await assert.rejects(call(scope, "misuse", how));
    await expectErrors(errors, remedy);
  });
}

inPage("a timer with no loop throws the remedy", ({ scope }) =>
  assert.rejects(call(scope, "misuse", "set_timeout"), /failures\.rs.*microtick_web::attach/));
