// A list of any length, which has elements only for the rows in view. The style's `--row` gives
// their height.

import { keepingFocus } from "./dom.js";

// Rows beyond each edge, so that Tab always has a next one to go to.
const SPARE_ROWS = 4;

export class List {
  #ol;
  #items = [];
  #makeRow;
  #rowHeight = 1;
  // By index.
  #rows = new Map();

  constructor(ol) {
    this.#ol = ol;
    ol.onscroll = () => keepingFocus(() => this.#fill());
  }

  // If the item at `revealed` is out of view, this scrolls it to the middle.
  show(items, makeRow, revealed = -1) {
    const ol = this.#ol;
    [this.#items, this.#makeRow] = [items, makeRow];
    this.#rowHeight = parseFloat(getComputedStyle(ol).getPropertyValue("--row"));
    ol.style.setProperty("--rows", items.length);
    // One that clipped without need would hide the cards that glide into it.
    ol.classList.toggle("scrolls", items.length * this.#rowHeight > ol.clientHeight);
    const [top, room] = [revealed * this.#rowHeight, ol.clientHeight - this.#rowHeight];
    if (revealed >= 0 && (top < ol.scrollTop || top > ol.scrollTop + room)) ol.scrollTop = top - room / 2;
    this.#rows.forEach((row) => row.remove());
    this.#rows.clear();
    this.#fill();
  }

  // Rows that stay in view are left as they are, and so keep the focus.
  #fill() {
    const { scrollTop, clientHeight } = this.#ol;
    // A phone shows no scroll bar.
    this.#ol.classList.toggle("goes-on", scrollTop + clientHeight + 1 < this.#items.length * this.#rowHeight);
    const first = Math.max(0, Math.floor(scrollTop / this.#rowHeight) - SPARE_ROWS);
    const past = Math.min(this.#items.length, Math.ceil((scrollTop + clientHeight) / this.#rowHeight) + SPARE_ROWS);
    for (const [index, row] of this.#rows) {
      if (index >= first && index < past) continue;
      row.remove();
      this.#rows.delete(index);
    }
    for (let index = past - 1; index >= first; index--) {
      if (this.#rows.has(index)) continue;
      const row = this.#makeRow(this.#items[index]);
      Object.assign(row, { ariaPosInSet: index + 1, ariaSetSize: this.#items.length });
      row.style.top = `${index * this.#rowHeight}px`;
      this.#ol.insertBefore(row, this.#rows.get(index + 1) ?? null);
      this.#rows.set(index, row);
    }
  }
}
