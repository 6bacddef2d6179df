// A fresh page or worker for each test, with the programs of src/ as the global `wasm`.

import assert from "node:assert/strict";
import { test } from "node:test";

// Runs in the page or worker. `asked` has the timers, messages and frames that the loop asks for.
async function prepare() {
  const { setTimeout, clearTimeout, setInterval, clearInterval, requestAnimationFrame } = self;
  const { postMessage } = MessagePort.prototype;
  const asked = { timers: new Map(), intervals: new Set(), delays: [], count: 0, nested: 0 };
  let isInTimer = false;
  Object.assign(self, {
    asked,
    entries: [],
    log: (entry) => entries.push(entry),
    pause: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
    async until(isTrue) {
      while (!isTrue()) await pause(5);
    },
    setTimeout(callback, delay) {
      const fire = () => {
        self.clearTimeout(id);
        isInTimer = true;
        callback();
        isInTimer = false;
      };
      const id = setTimeout(fire, delay);
      asked.timers.set(id, fire);
      asked.delays.push(delay);
      asked.count += 1;
      asked.nested += isInTimer;
      return id;
    },
    clearTimeout: (id) => (asked.timers.delete(id), clearTimeout(id)),
    setInterval(callback, delay) {
      const id = setInterval(callback, delay);
      asked.intervals.add(id);
      asked.count += 1;
      return id;
    },
    clearInterval: (id) => (asked.intervals.delete(id), clearInterval(id)),
    requestAnimationFrame: (callback) => (asked.count++, requestAnimationFrame(callback)),
  });
  MessagePort.prototype.postMessage = function (message) {
    asked.count += 1;
    postMessage.call(this, message);
  };
  self.wasm = await import(`${location.origin}/microtick_web_tests.js`);
  await wasm.default();
}

async function workerOf(page) {
  const started = page.waitForEvent("worker");
  await page.evaluate(async () => {
    self.worker = new Worker(URL.createObjectURL(new Blob(["postMessage('ready')"])));
    await new Promise((resolve) => (worker.onmessage = resolve));
  });
  return started;
}

// A test fails if it leaves an error in `errors`.
export function scopes(browser) {
  const testIn = (where) => (name, body) =>
    test(`${name} (${where})`, { timeout: 600_000 }, async (context) => {
      const { page, errors } = await browser.open();
      context.after(() => page.close());
      const scope = where === "page" ? page : await workerOf(page);
      await scope.evaluate(prepare);
      // A panic leaves its promise pending, so it would otherwise be seen only at the time limit.
      const panicked = new Promise((_, reject) => {
        page.on("console", (message) => {
          const isPanic = message.text().includes("panicked at");
          if (isPanic && !name.includes("panic")) reject(new Error(message.text()));
        });
      });
      await Promise.race([body({ scope, errors, context }), panicked]);
      assert.deepEqual(errors, []);
    });
  const [inPage, inWorker] = [testIn("page"), testIn("worker")];
  return { inPage, inBoth: (name, body) => (inPage(name, body), inWorker(name, body)) };
}
