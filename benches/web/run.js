// Times the workloads of src/ in headless Chromium, and weighs the programs of minimal/.
// Usage: node run.js [PART OF A WORKLOAD'S NAME]

import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { launch } from "../../tests/web/browser.js";

const COUNTS = {
  spawn: 2_000_000,
  "spawn-one": 100_000,
  "wake-pair": 200_000,
  "wake-many": 5_000_000,
  "timer-fire": 20_000,
  "timer-cancel": 50_000,
  "js-promise": 30_000,
};

const [WARM_UP, ROUNDS] = [3, 9];

// Each side's median, in nanoseconds of the main thread's CPU time an operation. The sides alternate.
async function measure(page, workload, count) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const cpuSeconds = async () =>
    (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "ThreadTime").value;
  await page.evaluate(async () => {
    self.wasm = await import("/microtick_web_benches.js");
    await wasm.default();
  });
  const times = [[], []];
  for (let round = 0; round < WARM_UP + ROUNDS; round++) {
    for (const side of [0, 1]) {
      const start = await cpuSeconds();
      const run = (options) => new Promise((done) => wasm.start(...options, done));
      await page.evaluate(run, [workload, side === 0, count]);
      times[side].push((((await cpuSeconds()) - start) * 1e9) / count);
    }
  }
  return times.map((all) => all.slice(WARM_UP).sort((a, b) => a - b)[ROUNDS >> 1]);
}

const browser = await launch();
try {
  console.log(`Chromium ${browser.version}\n\n| Workload | microtick | Peers | Ratio |\n|---|---|---|---|`);
  for (const [workload, count] of Object.entries(COUNTS)) {
    if (!workload.includes(process.argv[2] ?? "")) continue;
    const { page, errors } = await browser.open();
    const [ours, theirs] = await measure(page, workload, count);
    if (errors.length > 0) throw new Error(errors.join("\n"));
    const ratio = (theirs / ours).toFixed(1);
    console.log(`| ${workload} | ${ours.toFixed(0)} ns | ${theirs.toFixed(0)} ns | ${ratio}× |`);
    await page.close();
  }
} finally {
  await browser.close();
}

console.log("\n| Minimal program | wasm | gzipped |\n|---|---|---|");
for (const name of ["microtick", "peers"]) {
  const wasm = readFileSync(new URL(`../../target/web/minimal-${name}_bg.wasm`, import.meta.url));
  const size = (bytes) => `${(bytes.length / 1000).toFixed(0)} kB`;
  console.log(`| ${name} | ${size(wasm)} | ${size(gzipSync(wasm))} |`);
}
