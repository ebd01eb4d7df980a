// The flame graph. What is too narrow for a box of its own shares one, so that no width goes missing.

import { add, amountText, byId, dispatchKey, diverging, redraw } from "./dom.js";
import { ROOT, cellOf, childrenIn, holding, kernelPlaces, lineage, matcher, nameOf, page, textOf, valueOf } from "./model.js";
import { choose, rowAt, select, state, watch } from "./state.js";

/**
 * A row of the tree, or a kernel that one launched.
 * @typedef {{place?: number, kernel?: Name, cell: Cell, size: number}} Item
 * @typedef {{element: HTMLElement, items: Item[], level: number, left: number, above?: Box, zoom: string}} Box
 */

const LEAST_PIXELS = 12;
const LEVEL_PIXELS = 24;
const MOST_LEVELS = 60;
const FLAME_HINT = "Click a box to zoom in. The gap below a box is what its children leave of it, and a striped box holds several narrow ones.";

const flameTable = page.tables.tree;
const flameChildren = childrenIn(flameTable, flameTable.rows.keys());
/** @type {Box[]} */
let boxes = [];
let flamePixels = 0;

const currentMeasure = () => page.measures.find(({ name }) => name === state.measure) ?? page.measures[0];

/**
 * @param {number} place
 * @returns {Item}
 */
function itemAt(place) {
  const cell = place === ROOT ? currentMeasure().whole : (currentMeasure().widths[place] ?? 0);
  // An ancestor that a comparison's filter left out has no number.
  return { place, cell, size: valueOf(cell) ?? (flameTable.rows[place]?.cells.length ? 0 : sizeOf(itemsUnder(place))) };
}

/**
 * @param {Launched} launched
 * @returns {Item}
 */
function kernelItem(launched) {
  const cell = launched[currentMeasure().kernels ?? ROOT] ?? 0;
  return { kernel: launched[0], cell, size: valueOf(cell) ?? 0 };
}

/** @param {Item[]} items */
const sizeOf = (items) => items.reduce((sum, item) => sum + item.size, 0);

/**
 * @param {number} place
 * @returns {Item[]} The widest first.
 */
function itemsUnder(place) {
  const rows = (flameChildren.get(place) ?? []).filter((child) => ["outside", undefined].includes(flameTable.rows[child].kind));
  const items = [...rows.map(itemAt), ...(flameTable.rows[place]?.own ?? []).map(kernelItem)];
  return items.filter((item) => item.size > 0).sort((a, b) => b.size - a.size);
}

/**
 * An item's text and colour.
 * @param {Item} item
 */
function appearance({ place, kernel, cell }) {
  const [row, { tint }] = [flameTable.rows[place ?? ROOT], currentMeasure()];
  const name = row ? nameOf(row) : kernel === undefined ? "all" : page.names[kernel];
  const label = `${name}  ${textOf(cell)}`;
  const hash = [...name.slice(0, 80)].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 3607, 7);
  if (kernel !== undefined) return [label, `hsl(${20 + (hash % 25)} 90% 76%)`];
  if (!row || (row.kind && !tint)) return [label, "#cfd6e2"];
  if (!tint) return [label, `hsl(${165 + (hash % 70)} 68% 78%)`];
  const [tinted, verdict] = [tint[0], "verdict"].map((name) => cellOf(flameTable, row, name));
  const colour = ["new", "vanished"].includes(textOf(verdict)) ? "#f5dc7a" : diverging((valueOf(tinted) ?? 0) / tint[2] || 0, "#e2e5ea");
  return [`${label}  ${textOf(tinted)} ${textOf(verdict)}`, colour];
}

/**
 * @param {Omit<Box, "element">} given
 * @param {number} width
 */
function addBox(given, width) {
  const { items, level, left, zoom } = given;
  const [label, colour] = items.length > 1 ? [`${items.length} more  ${amountText(sizeOf(items), currentMeasure().unit)}`] : appearance(items[0]);
  const style = `left:${left}%;width:${width}%;top:${level * LEVEL_PIXELS}px${colour ? `;background:${colour}` : ""}`;
  const attributes = { class: colour ? "cut" : "cut rest", style, title: label, tabindex: -1, "data-key": `${zoom} ${items[0].kernel}` };
  // A narrow box spends its room on what tells it from its neighbours: not a namespace, or a template's name.
  const room = Math.floor((width * flamePixels) / 660);
  const short = room < label.length ? label.replace(/^\w+(::|(?=<))/, "…") : label;
  const text = room < short.length && room > 24 ? `${short.slice(0, room >> 1)}…${short.slice(2 - (room >> 1))}` : short;
  const box = { ...given, element: add(byId("flame"), "button", { ...attributes, "aria-label": text === label ? label : `${text}: ${label}` }, text) };
  box.element.addEventListener("click", () => openBox(box));
  box.element.addEventListener("keydown", (event) => moveAmongBoxes(event, box));
  box.element.addEventListener("pointerenter", () => (byId("flame-readout").textContent = label));
  box.element.addEventListener("focus", () => {
    for (const { element } of boxes) element.tabIndex = element === box.element ? 0 : -1;
    byId("flame-readout").textContent = label;
  });
  boxes.push(box);
  return box;
}

/**
 * @param {Box} above
 * @param {number} width
 * @param {number} place
 * @param {number} skipped
 */
function addChildren(above, width, place, skipped) {
  const items = itemsUnder(place).slice(skipped);
  // Children on several threads can add up to more than their parent.
  const scale = width / Math.max(sizeOf(items), skipped ? 0 : above.items[0].size);
  const least = (100 * LEAST_PIXELS) / flamePixels;
  const [level, wide] = [above.level + 1, items.filter((item) => item.size * scale >= least).length];
  // The top box always has a child with a box of its own, so that zooming into the rest gets further.
  const count = items.length === wide + 1 ? items.length : Math.max(wide, level === 1 ? 1 : 0);
  let left = above.left;
  for (const item of items.slice(0, count)) {
    const zoom = item.place === undefined ? state.zoom : `${item.place}.0`;
    const box = addBox({ items: [item], level, left, above, zoom }, item.size * scale);
    if (item.place !== undefined && level < MOST_LEVELS) addChildren(box, item.size * scale, item.place, 0);
    left += item.size * scale;
  }
  const rest = items.slice(count);
  if (rest.length) addBox({ items: rest, level, left, above, zoom: `${place}.${skipped + count}` }, sizeOf(rest) * scale);
}

/** @param {Box} box */
function openBox({ items: [item, other], zoom }) {
  const kernel = kernelPlaces.get(item.kernel ?? 0);
  choose({ zoom: zoom === `${ROOT}.0` ? "" : zoom });
  if (!other && kernel !== undefined) select("kernels", kernel);
  else if (!other && (item.place ?? ROOT) !== ROOT) select("tree", item.place ?? ROOT);
}

/**
 * @param {KeyboardEvent} event
 * @param {Box} box
 */
function moveAmongBoxes(event, box) {
  const level = boxes.filter((other) => other.level === box.level);
  const trail = /** @type {HTMLElement[]} */ ([...byId("trail").children]);
  dispatchKey(event, {
    ArrowLeft: () => level[level.indexOf(box) - 1]?.element.focus(),
    ArrowRight: () => level[level.indexOf(box) + 1]?.element.focus(),
    ArrowUp: () => box.above?.element.focus(),
    ArrowDown: () => boxes.find((other) => other.above === box)?.element.focus(),
    Escape: () => trail.at(-2)?.click(),
  });
}

function drawFlame() {
  const [number, count] = state.zoom.split(".").map(Number);
  const place = state.zoom && flameTable.rows[number] && itemAt(number).size > 0 ? number : ROOT;
  const skipped = (number === place && count > 0 && count < itemsUnder(place).length && count) || 0;
  flamePixels = byId("flame").clientWidth;
  byId("measure").value = currentMeasure().name;
  redraw(byId("trail"), () => {
    const steps = [ROOT, ...lineage(flameTable, place === ROOT ? undefined : place)];
    const trail = steps.map((step) => (step === ROOT ? ["", "all"] : [`${step}.0`, nameOf(flameTable.rows[step])]));
    for (const [zoom, name] of skipped ? [...trail, [state.zoom, "the narrower ones"]] : trail) {
      add(byId("trail"), "button", { class: "link", "data-key": zoom }, name).addEventListener("click", () => choose({ zoom }));
    }
  });
  redraw(byId("flame"), () => {
    boxes = [];
    const top = addBox({ items: skipped ? itemsUnder(place).slice(skipped) : [itemAt(place)], level: 0, left: 0, zoom: `${place}.0` }, 100);
    top.element.tabIndex = 0;
    addChildren(top, 100, place, skipped);
    byId("flame").style.height = `${LEVEL_PIXELS * (1 + boxes.reduce((most, box) => Math.max(most, box.level), 0))}px`;
  });
  explainFlame();
  markBoxes();
}

const explainFlame = () => (byId("flame-readout").textContent = `${FLAME_HINT} ${currentMeasure().legend}`);

/** Marks the selected row and what the filter matches. A shared box is marked for anything within it. */
function markBoxes() {
  const [matches, selected] = [state.filter.trim() ? matcher(state.filter) : () => false, rowAt(state.row)];
  const holds = holding(flameTable, matches);
  const kernelRow = (/** @type {Name} */ name) => page.tables.kernels?.rows[kernelPlaces.get(name) ?? ROOT] ?? { name };
  for (const { element, items } of boxes) {
    const isMatch = (/** @type {Item} */ { place = ROOT, kernel }) =>
      kernel ? matches(kernelRow(kernel)) : place !== ROOT && (items.length > 1 ? holds[place] : matches(flameTable.rows[place]));
    element.classList.toggle("match", items.some(isMatch));
    const [{ place, kernel }] = items;
    const isSelected = selected?.id === "tree" ? selected.place === place : selected?.row.name === (kernel ?? flameTable.rows[place ?? ROOT]?.name);
    element.ariaCurrent = selected && isSelected && items.length === 1 ? "true" : null;
  }
}

export function startFlame() {
  byId("graph").hidden = page.measures.length === 0;
  if (byId("graph").hidden) return;
  for (const { name } of page.measures) add(byId("measure"), "option", { value: name }, name);
  byId("measure").addEventListener("change", () => choose({ measure: byId("measure").value }));
  byId("flame").addEventListener("pointerleave", explainFlame);
  addEventListener("resize", drawFlame);
  watch(["measure", "zoom"], drawFlame);
  watch(["filter", "row"], markBoxes);
}
