// Making elements. Text reaches the document only as text nodes and attributes.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * An attribute that is undefined is left out.
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number | boolean | undefined>} attributes
 */
export function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = /** @type {HTMLElement} */ (document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, String(value));
  }
  element.textContent = text;
  return parent.appendChild(element);
}

/**
 * Fills an element anew. If the focus was in it, it goes to the element with the same `data-key`,
 * or else to the first that can take it.
 * @param {HTMLElement} parent
 * @param {() => void} fill
 */
export function redraw(parent, fill) {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const hadFocus = focused !== parent && parent.contains(focused);
  parent.replaceChildren();
  fill();
  if (!hadFocus) return;
  const same = parent.querySelector(`[data-key="${CSS.escape(focused.dataset.key ?? "")}"]`);
  const first = parent.matches("[tabindex]") ? parent : parent.querySelector("button");
  /** @type {HTMLElement | null} */ (same ?? first)?.focus({ preventScroll: true });
  if (document.activeElement?.matches("button:focus-visible")) document.activeElement.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/**
 * Runs the action of the key that was pressed, if there is one.
 * @param {KeyboardEvent} event
 * @param {Record<string, () => unknown>} actions
 */
export function dispatchKey(event, actions) {
  if (event.altKey || event.ctrlKey || event.metaKey || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/**
 * From blue at -1 to red at 1.
 * @param {number} excess
 * @param {string} neutral
 */
export function diverging(excess, neutral) {
  const strength = 100 * clamp(Math.abs(excess), 0, 1);
  return `color-mix(in srgb, ${excess > 0 ? "#f4705f" : "#62a0f5"} ${strength}%, ${neutral})`;
}

/**
 * A name and its numbers, over a bar.
 * @param {Element} parent
 * @param {string[]} texts
 * @param {number} fill In percent.
 * @param {() => void} [open]
 */
export function addLine(parent, texts, fill, open) {
  const line = add(parent, open ? "button" : "div", { class: "line filled", style: `--fill:${fill}%`, title: texts[0] });
  texts.forEach((text, place) => (place ? add(line, "span", {}, text) : addName(line, text)));
  if (open) line.addEventListener("click", open);
}

const [LIKE_LETTERS, TAIL_LETTERS] = [12, 16];
/** By their first letters: one of the long names that start so, and how many letters all of them share. */
const alike = new Map();

/** @param {string[]} names */
export function noteNames(names) {
  for (const name of names.filter(({ length }) => length > 2 * LIKE_LETTERS)) {
    const [other, most] = alike.get(name.slice(0, LIKE_LETTERS)) ?? [name, name.length];
    let shared = LIKE_LETTERS;
    while (shared < most && name[shared] === other[shared]) shared++;
    alike.set(name.slice(0, LIKE_LETTERS), [other, shared]);
  }
}

/**
 * Where there is no room, a name keeps its end and the place at which it starts to differ from names like it.
 * @param {Element} parent
 * @param {string} text
 */
export function addName(parent, text) {
  const [name, letters] = [add(parent, "span", { class: "name" }), [...text]];
  const addPiece = (/** @type {string} */ kind, /** @type {number} */ count) => add(name, "span", { class: kind }, letters.splice(0, count).join(""));
  const shared = alike.get(text.slice(0, LIKE_LETTERS))?.[1] ?? Infinity;
  const differsEarly = shared < letters.length - TAIL_LETTERS;
  if (differsEarly) {
    const word = /[\w.]{0,8}$/.exec(text.slice(0, shared))?.[0].length ?? 0;
    addPiece("cut shared", shared - word);
    addPiece("telling", word + 3);
  }
  // A short name stays in one piece, so that the browser's search finds it.
  const tail = letters.length > 18 ? Math.min(TAIL_LETTERS, letters.length >> 1) : 0;
  addPiece("cut", letters.length - tail);
  addPiece(differsEarly ? "yielding" : "", tail);
}

/**
 * @param {Element} parent
 * @param {string[]} texts
 */
export function addAxis(parent, texts) {
  const axis = add(parent, "div", { class: "axis" });
  for (const text of texts) add(axis, "span", {}, text);
  return axis;
}

/**
 * @param {Element} parent
 * @param {string} colour
 * @param {string} text
 */
export function addSwatch(parent, colour, text) {
  add(parent, "span", { class: "swatch", style: `--colour:${colour}` }, text);
}

/**
 * A bar of several parts.
 * @param {Element} parent
 * @param {number[]} percents
 * @param {string[]} colours
 */
export function addStack(parent, percents, colours) {
  const stack = add(parent, "div", { class: "stack" });
  percents.forEach((percent, place) => add(stack, "i", { style: `width:${percent}%;background:${colours[place]}` }));
}

/**
 * With three digits, or as many as tell apart the times within a span.
 * @param {number} ns
 * @param {number} spanNs
 */
export function timeText(ns, spanNs = ns) {
  const power = clamp(Math.floor(Math.log10(ns) / 3), 0, 3);
  const decimals = clamp(2 + 3 * power - Math.floor(Math.log10(Math.min(ns, spanNs))), 0, 3 * power);
  return `${(ns / 1000 ** power).toFixed(decimals)} ${["ns", "µs", "ms", "s"][power]}`;
}

/**
 * @param {number} value
 * @param {string | null} unit Null for nanoseconds.
 */
export function amountText(value, unit) {
  if (unit === "KiB") [value, unit] = [1024 * value, "B"];
  const power = clamp(Math.floor(Math.log10(value) / 3), 0, 6);
  return unit === null ? timeText(value) : `${Number((value / 1000 ** power).toPrecision(3))} ${" kMGTPE"[power].trim()}${unit}`.trim();
}
