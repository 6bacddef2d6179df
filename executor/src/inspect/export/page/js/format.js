// Numbers, times and users' text, as they are written in a sentence.

const english = new Intl.NumberFormat("en");
export const number = (n) => english.format(n);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const capital = (text) => text.replace(/^(?!block_on|spawn_blocking|tokio)[a-z]/, (letter) => letter.toUpperCase());

export function duration(nanos, digits = 3) {
  const [unit, size] = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]].find(([, size]) => nanos >= size) ?? ["ms", 1];
  return `${Number((Math.max(nanos, 0) / size).toPrecision(digits))}\u00a0${unit}`;
}
export const clockTime = (nanos) => duration(nanos, 6);

// Isolated, so that right-to-left text cannot turn the sentence round.
export function quoted(text, longest = 48) {
  const letters = [...text];
  return `“\u2068${letters.length > longest ? `${letters.slice(0, longest).join("")}…` : text}\u2069”`;
}

export function firstLine(text, longest = 160) {
  const start = [...text.split("\n", 1)[0]].slice(0, longest).join("");
  return `\u2068${start}${start.length < text.trimEnd().length ? "…" : ""}\u2069`;
}

// A location's file name and line.
export const shortPlace = (location) => location?.replace(/^.*[\\/]/, "").replace(/:\d+$/, "") ?? "";
