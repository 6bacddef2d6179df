// A failed simulation: what was late, what the program did about it, and what failed.

import assert from "node:assert/strict";
import { chooseTask, facts, find, historyOf, inBrowser, scrollThrough, text } from "./support.js";

const onPage = await inBrowser();

const events = (page) => scrollThrough(page, "#event-rows", ".deed");

// It is a few rows above the failure.
async function goToLateRead(page) {
  await page.click("#failure button");
  await page.click("#event-rows .affected");
}

// The rows that match, which must be in this order.
function assertInOrder(rows, patterns) {
  let place = 0;
  for (const pattern of patterns) {
    const ahead = rows.slice(place).findIndex((row) => pattern.test(row));
    assert.ok(ahead >= 0, `no ${pattern} from row ${place} of:\n${rows.join("\n")}`);
    place += ahead + 1;
  }
}

onPage("the page opens on what was late, the retry and the failure", "retry.html", async (page) => {
  assert.ok(await page.isVisible("#events"));
  assertInOrder(await events(page), [
    /^Opens a listener on port 80$/,
    /^Starts connection 1 to “store”, port 80$/,
    /^Accepts connection 1 from “client”, port 80$/,
    /^Completes connection 1 to “store”, port 80$/,
    /^Writes “set 1” on connection 1 to “store”, port 80$/,
    /^A deviation: write 1 from client to store, on connection 1 .* took /,
    /^Its timer of 200 ms fires, with nothing read since “set 1” was written$/,
    /^Closes connection 1 to “store”, port 80$/,
    /^Its timer of 50 ms fires$/,
    /^Writes “set 1” on connection 2 to “store”, port 80$/,
    /^Reads “set 1” on connection 2 from “client”, port 80$/,
    /^Reads “ok” on connection 2 to “store”, port 80$/,
    /^Reads “set 2” on connection 3 from “client”, port 80$/,
    /^Reads “set 1” on connection 1 from “client”, port 80, \d+ ms after it was written$/,
    /^The run fails: the store holds 1$/,
  ]);
});

onPage("the panic's message is shown, with a link to its step", "retry.html", async (page) => {
  assert.equal(await text(page, "#failure pre"), "the store holds 1");
  assert.match(await text(page, "#failure h2"), /^The run failed at 6\.\d+ s, in block_on's future on “test”, at page\.rs:\d+$/);
  await page.click("#failure button");
  assert.equal(await text(page, "#what"), "The run fails: the store holds 1");
  assert.equal(await text(page, "#event-rows [aria-current=true] .deed"), "The run fails: the store holds 1");
  await chooseTask(page, "block_on");
  assert.deepEqual((await historyOf(page)).slice(-2), ["Fails the run: the store holds 1", "Panicked"]);
});

onPage("a task's history has its timeout and its second write", "retry.html", async (page) => {
  await chooseTask(page, "writer");
  const history = await historyOf(page);
  assertInOrder(history, [
    /^Writes “set 1” on connection 1 to “store”/,
    /^Waits for connection 1 to “store”, port 80$/,
    /^Woken by its timer$/,
    /^Writes “set 1” on connection 2 to “store”/,
    /^Woken by connection 2 to “store”, port 80$/,
    /^Reads “ok”/,
  ]);
  assert.doesNotMatch(history.join(), /socket/);
});

onPage("a late read and its write lead to each other", "retry.html", async (page) => {
  await goToLateRead(page);
  const read = await text(page, "#what");
  assert.match(read, /^Task “handler” on “store” reads “set 1” on connection 1 from “client”, port 80, \d+ ms after it was written\.$/);
  assert.match(await text(page, "#why"), /^A deviation: write 1 from client to store/);
  await page.click("#other-ends button");
  assert.equal(await text(page, "#what"), "Task “writer” on “client” writes “set 1” on connection 1 to “store”, port 80.");
  await page.keyboard.press("Enter");
  assert.equal(await text(page, "#what"), read);
});

onPage("the causes of a server's read reach the write, on the other machine", "retry.html", async (page) => {
  const write = "Task “writer” on “client” writes “set 1” on connection 1 to “store”, port 80.";
  await goToLateRead(page);
  await page.click("#show-queues");
  await page.click("#running [data-key=source]");
  assert.equal(await text(page, "#what"), write);

  await page.goBack();
  await page.click("#running [data-key=cause]");
  assert.match((await facts(page, "#running"))["Made ready by"], /^task “writer” on “client”, at /);
  await page.click("#running [data-key=cause]");
  assert.deepEqual([await text(page, "#what"), await text(page, "#running .machine")], [write, "client"]);
});

onPage("an accept leads to its connect, and Find to a call's bytes", "retry.html", async (page) => {
  await page.click("#event-rows :text('Accepts')");
  await page.click("#other-ends button");
  assert.equal(await text(page, "#what"), "Task “writer” on “client” starts connection 1 to “store”, port 80.");
  await find(page, "set 1");
  assert.equal(await text(page, "#found"), "1 of 4");
});

onPage("a refusal, a read of several writes, the end of a stream and a run that is stuck", "stream.html", async (page) => {
  assertInOrder(await events(page), [
    /^Fails to complete connection 1 to “test”, port 81: connection refused$/,
    /^Ends its writing on connection 1 to “test”, port 80$/,
    /^Peeks at “abc”/,
    /^Reads the end of connection 1 from “test”, port 80, 5 ms after it was ended$/,
  ]);
  await find(page, "def");
  assert.equal(await page.locator("#other-ends button").count(), 2);
  await page.click("#other-ends button");
  assert.match(await text(page, "#what"), /writes “cd”/);

  assert.match(await text(page, "#failure pre"), /^the test is stuck: .*These tasks wait:\n/);
  await page.click("#failure button");
  assert.equal(await text(page, "#why"), "No task or callback is running.");
});

onPage("a datagram that was overtaken leads to its own send", "datagrams.html", async (page) => {
  await page.click("#event-rows .affected");
  assert.match(await text(page, "#what"), /receives “ping” from “sender”, port 1, [\d.]+ ms after it was sent\.$/);
  assert.equal(await text(page, "#other-ends"), "Sent by task “main” on “sender”, at 0 ms");
});

onPage("Unix sockets, calls that fail, a long write and one that nobody reads", "unix.html", async (page) => {
  assertInOrder(await events(page), [
    /^Binds UDP port 7$/,
    /^Fails to bind port 7: address in use$/,
    /^Fails to connect to “192.0.2.1”, port 80: network unreachable$/,
    /^Receives “note” from its peer$/,
    /^Reads 100 bytes, from “x{48}” on, on Unix connection 1$/,
    /^Closes Unix connection 1, as it panics$/,
    /^The run fails: planned$/,
  ]);
  await find(page, "unheard");
  assert.match(await text(page, "#why"), /It is never read\.$/);
});

onPage("a panic's message, a task's name and a packet's bytes stay text", "hostile-failure.html", async (page) => {
  await page.setViewportSize({ width: 320, height: 700 });
  assert.ok((await text(page, "#failure pre")).startsWith("</script><script>document.title = 'broken'</script></ScRiPt ><!--<script>"));
  assertInOrder(await events(page), [/^Sends “<!--<script>” to “test”, port 7$/, /^Receives “<img src=x onerror=/]);
  for (const control of ["#failure button", "#event-rows button:has-text('Receives') >> nth=-1", "#show-queues", "#show-tasks"]) {
    await page.click(control);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth <= 0), true, control);
  }
  assert.equal(await page.title(), "microtick: what the event loop did");
  assert.equal(await page.locator("script, img").count(), 2);
});

onPage("a recording of no search has no events and no failure", "tasks.html", async (page) => {
  assert.deepEqual([await page.isVisible("#show-events"), await page.isVisible("#failure")], [false, false]);
});
