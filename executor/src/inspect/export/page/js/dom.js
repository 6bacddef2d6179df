// Making elements. Users' text only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export const line = (className, ...children) => element("span", `line ${className}`, ...children);

// A click redraws the page, so the second of a double click would land on some other button.
export function button(className, act, ...children) {
  return Object.assign(element("button", className, ...children), { onclick: ({ detail }) => detail > 1 || act() });
}

// With the key, the focus stays on it while one link after another is followed.
export function keyed(key, link) {
  link.dataset.key = key;
  return link;
}

// The terms and values of a `dl`, without the terms that have no value.
export function definitions(rows) {
  const filled = Object.entries(rows).filter(([, value]) => value);
  return filled.flatMap(([term, value]) => [element("dt", "", term), element("dd", "", ...[value].flat())]);
}

// If `change` removes or hides what has the focus, this gives it to the new element with the same
// `data-key`, or else to the step's story.
export function keepingFocus(change) {
  const focused = document.activeElement;
  change();
  if (focused.getClientRects().length) return;
  const { key } = focused.dataset;
  const heir = [...document.querySelectorAll("[data-key]")].find((it) => it.dataset.key === key && it.offsetParent);
  (heir ?? byId("story")).focus({ preventScroll: true });
}
