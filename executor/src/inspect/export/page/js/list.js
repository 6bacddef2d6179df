// A list of any length, which has elements only for the rows in view. The style's `--row` gives
// their height.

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
    ol.onscroll = () => this.#fill();
    ol.onkeydown = (event) => this.#onKey(event);
    // A scroll bar that comes or goes changes the content's box, but not this one.
    new ResizeObserver(() => ol.clientHeight && this.#refit()).observe(ol, { box: "border-box" });
  }

  // If the item at `revealed` is out of view, this scrolls it to the middle.
  show(items, makeRow, revealed = -1) {
    const ol = this.#ol;
    [this.#items, this.#makeRow] = [items, makeRow];
    this.#rowHeight = parseFloat(getComputedStyle(ol).getPropertyValue("--row"));
    ol.style.setProperty("--rows", items.length);
    this.#allowScrolling();
    const [top, room] = [revealed * this.#rowHeight, ol.clientHeight - this.#rowHeight];
    if (revealed >= 0 && (top < ol.scrollTop || top > ol.scrollTop + room)) ol.scrollTop = top - room / 2;
    this.#rows.forEach((row) => row.remove());
    this.#rows.clear();
    this.#fill();
  }

  // One that clipped without need would hide the cards that glide into it.
  #allowScrolling() {
    this.#ol.classList.toggle("scrolls", this.#items.length * this.#rowHeight > this.#ol.clientHeight);
  }

  #refit() {
    this.#allowScrolling();
    this.#fill();
  }

  // The browser would scroll and leave the focus behind. In a list that fits, Home and End are the stepper's.
  #onKey(event) {
    const ol = this.#ol;
    const from = event.target.closest("li")?.ariaPosInSet - 1;
    const [last, page] = [this.#items.length - 1, Math.max(1, Math.floor(ol.clientHeight / this.#rowHeight) - 1)];
    const far = ol.classList.contains("scrolls") ? { PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity } : {};
    const distance = { ArrowUp: -1, ArrowDown: 1, ...far }[event.key];
    if (!distance || Number.isNaN(from) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    const to = Math.max(0, Math.min(last, from + distance));
    const top = to * this.#rowHeight;
    const wanted = ol.scrollTop + (Math.abs(distance) > 1 ? (to - from) * this.#rowHeight : 0);
    // The row after it stays in view too, since the last that shows is faded.
    ol.scrollTop = Math.min(top, Math.max(wanted, top + 2 * this.#rowHeight - ol.clientHeight));
    this.#fill();
    this.#rows.get(to).querySelector("button").focus();
  }

  // Rows that stay in view are left as they are, and so is the one with the focus, wherever it is.
  #fill() {
    const { scrollTop, clientHeight } = this.#ol;
    // A phone shows no scroll bar.
    this.#ol.classList.toggle("goes-on", scrollTop + clientHeight + 1 < this.#items.length * this.#rowHeight);
    const first = Math.max(0, Math.floor(scrollTop / this.#rowHeight) - SPARE_ROWS);
    const past = Math.min(this.#items.length, Math.ceil((scrollTop + clientHeight) / this.#rowHeight) + SPARE_ROWS);
    let next = null;
    for (const [index, row] of this.#rows) {
      if (index >= first && index < past) continue;
      if (row.contains(document.activeElement)) {
        if (index >= past) next = row;
        continue;
      }
      row.remove();
      this.#rows.delete(index);
    }
    for (let index = past - 1; index >= first; index--) {
      if (!this.#rows.has(index)) {
        const row = this.#makeRow(this.#items[index]);
        Object.assign(row, { ariaPosInSet: index + 1, ariaSetSize: this.#items.length });
        row.style.top = `${index * this.#rowHeight}px`;
        this.#rows.set(index, this.#ol.insertBefore(row, next));
      }
      next = this.#rows.get(index);
    }
  }
}
