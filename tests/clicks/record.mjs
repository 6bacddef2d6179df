// Records what page.html logs in Chromium, and writes it to orders.json. See README.md.
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { chromium } from 'playwright-core';

const [executablePath] = process.argv.slice(2);
assert(executablePath, 'usage: node record.mjs PATH-TO-CHROMIUM');

// Playwright runs it headless, with a fresh profile.
const browser = await chromium.launch({
  executablePath,
  chromiumSandbox: process.getuid?.() !== 0,
  args: [
    '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking',
    '--disable-component-update', '--disable-sync',
  ],
});

async function record(act, isRealClick) {
  const runs = [];
  for (let run = 0; run < 5; run++) {
    const page = await browser.newPage();
    await page.goto(new URL('page.html', import.meta.url).href);
    await act(page);
    const { order, wasTrusted } = await page.evaluate('finished()');
    await page.close();
    assert.equal(wasTrusted, isRealClick);
    runs.push(order);
    assert.deepEqual(order, runs[0]);
  }
  return runs[0];
}

try {
  const orders = {
    host: `Chromium ${browser.version()}`,
    click: await record(page => page.click('button'), true),
    dispatchEvent: await record(page => page.evaluate('setTimeout(dispatch)'), false),
  };
  await writeFile(new URL('orders.json', import.meta.url), JSON.stringify(orders, null, 2) + '\n');
} finally {
  await browser.close();
}
