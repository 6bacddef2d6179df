// What the tests share. They use the page as a person would. The pages come from the tour and from
// tests/tests/inspect/page.rs.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./browser.js";

// Gives a function that declares a test of one page, which must raise no error and load nothing.
export async function inBrowser(options = {}) {
  const browser = await launch(options);
  after(() => browser.close());
  return (title, name, body) =>
    test(title, async () => {
      const { page, problems } = await browser.open(name);
      await body(page);
      assert.deepEqual(problems, []);
      await page.close();
    });
}

const plain = (text) => text.replace(/[\u2068\u2069]/g, "").replaceAll("\u00a0", " ");
export const text = async (page, selector) => plain(await page.textContent(selector));
export const texts = async (page, selector) => (await page.locator(selector).allTextContents()).map(plain);
export const stepOf = async (page) => Number(await page.inputValue("#slider"));

// The text of each panel. A card is its title, and the marks that it makes in brackets.
export const read = (page) =>
  page.evaluate(() => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    const name = (card) => {
      const marks = card.querySelector(".marks")?.textContent.replace(/^marks |[“”\u2068\u2069]/g, "");
      return card.querySelector(".title").textContent + (marks ? `(${marks})` : "");
    };
    const panels = ["running", "microtasks", "macrotasks", "pending"];
    return {
      ...Object.fromEntries(panels.map((panel) => [panel, all(`#${panel} .card`).map(name)])),
      marks: all("#marks .text").map((mark) => mark.textContent),
    };
  });

// The terms and values of a `dl`.
export async function facts(page, selector) {
  const [terms, values] = [await texts(page, `${selector} dt`), await texts(page, `${selector} dd`)];
  return Object.fromEntries(terms.map((term, place) => [term, values[place]]));
}

// Every row of a list, which has elements only for those in view, by scrolling through it.
export async function scrollThrough(page, list, part) {
  const rows = await page.locator(list).evaluate(async (ol, part) => {
    const seen = [];
    for (let top = 0; top === 0 || top < ol.scrollHeight; top += ol.clientHeight) {
      ol.scrollTop = top;
      // Scroll events come before a frame's callbacks.
      await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
      for (const row of ol.children) seen[row.ariaPosInSet - 1] = row.querySelector(part).textContent;
    }
    return seen;
  }, part);
  return rows.map(plain);
}

// Goes to the next match.
export async function find(page, wanted, { exact = true } = {}) {
  await page.setChecked("#exact", exact);
  await page.fill("#find-text", wanted);
  await page.press("#find-text", "Enter");
}

export async function chooseTask(page, name) {
  await page.click("#show-tasks");
  await page.check("#exact");
  await page.fill("#find-text", name);
  await page.click("#task-rows button");
  assert.equal(await text(page, "#history-name"), name);
}

export const historyOf = (page) => scrollThrough(page, "#history-rows", ".deed");
