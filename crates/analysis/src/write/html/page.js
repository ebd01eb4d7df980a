// Draws the page from its data. Text reaches the document only as text nodes and attributes.

/**
 * @typedef {[number | null, string] | null} Cell
 * @typedef {{name: string, start: number, step: number, values: (number | null)[]}} Line
 * @typedef {{name: string, unit: string, isRate: boolean, lines: Line[], omitted: number}} Chart
 * @typedef {{name: string, depth: number, cells: (number | null)[]}} Strip
 * @typedef {{ranks: number, perColumn: number, rows: Strip[]}} Heat
 * @typedef {{name: string, domain: string, depth: number, times: number[], cells: Cell[],
 *   kernels: string[], parent: Range | null, children: Range[], isOpen: boolean, isShown: boolean}} Range
 */

const MAX_ROWS = 1000;
const COLORS = ["#2f6fde", "#e8710a", "#188038", "#c5221f", "#9334e6", "#12a4af", "#b8860b", "#d01884"];

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * @type {{title: string, figures: string[][], columns: string[], charts: Chart[], heat: Heat | null,
 *   notes: string[], rows: [string, string, number, number, number, Cell[], string[]][]}}
 */
const data = JSON.parse(byId("data").textContent ?? "");

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

/**
 * @param {number} value
 * @param {string} unit
 */
function amount(value, unit) {
  const known = new Map([["ns", [-3, "s"]], ["uJ", [-2, "J"]], ["mJ", [-1, "J"]], ["mW", [-1, "W"]]]);
  const [start, symbol] = known.get(unit) ?? [0, unit];
  let power = Number(start);
  for (; Math.abs(value) >= 999.5 && power < (unit === "ns" ? 0 : 5); power++) value /= 1000;
  return `${Number(value.toPrecision(3))} ${["n", "µ", "m", "", "k", "M", "G", "T", "P"][power + 3]}${symbol}`;
}

/** @returns {Range[]} The empty path, and then every range after its parent. */
function readRanges() {
  /** @type {Range[]} */
  const path = [];
  /** @type {typeof data.rows} */
  const rows = [["all", "", -1, 0, 0, [], []], ...data.rows];
  return rows.map(([name, domain, depth, ns, gpu, cells, kernels]) => {
    const parent = path[depth] ?? null;
    const range = { name, domain, depth, times: [ns, gpu], cells, kernels, parent, children: [], isOpen: true, isShown: true };
    parent?.children.push(range);
    if (depth === 0) range.times.forEach((time, index) => (path[0].times[index] += time));
    return (path[depth + 1] = range);
  });
}

const ranges = readRanges();
const root = ranges[0];
const hasDomains = new Set(ranges.map((range) => range.domain).filter(Boolean)).size > 1;

/** @param {Range} top */
function drawFlame(top) {
  const [flame, measure] = [byId("flame"), byId("measure").value === "GPU time" ? 1 : 0];
  flame.replaceChildren();
  let levels = 0;
  const pending = [{ range: top, left: 0, width: 100, level: 0 }];
  for (let next; (next = pending.pop()); ) {
    const { range, left, width, level } = next;
    const hue = [...range.name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 3607, 7);
    const color = range === root ? "#cfd6e2" : `hsl(${170 + (hue % 100)} 72% 78%)`;
    const label = `${range.name}  ${amount(range.times[measure], "ns")}`;
    const style = `left:${left}%;width:${width}%;top:${level * 28}px;background:${color}`;
    const box = add(flame, "button", { style, title: label }, width > 2.5 ? label : "");
    box.addEventListener("click", () => drawFlame(range === top ? (range.parent ?? root) : range));
    levels = Math.max(levels, level + 1);
    // Children on several threads can add up to more than their parent.
    const children = range.children.reduce((sum, child) => sum + child.times[measure], 0);
    const scale = width / Math.max(children, range.times[measure], 1);
    let x = left;
    for (const child of range.children) {
      const part = child.times[measure] * scale;
      if (part > 0.1 && level < 60) pending.push({ range: child, left: x, width: part, level: level + 1 });
      x += part;
    }
  }
  flame.style.height = `${levels * 28}px`;
}

/**
 * @param {Range} range
 * @param {boolean} isOpen
 */
function drawRow(range, isOpen) {
  const row = add(byId("tree"), "tr");
  const first = add(row, "td", { style: `padding-left:${Math.min(range.depth, 24) * 18}px` });
  const toggle = add(first, "button", { class: "toggle", "aria-expanded": String(isOpen) });
  if (range.children.length) toggle.textContent = isOpen ? "▾" : "▸";
  else toggle.setAttribute("disabled", "");
  toggle.addEventListener("click", () => {
    range.isOpen = !range.isOpen;
    drawTree();
  });
  add(first, "span", { class: "name" }, range.name);
  if (hasDomains && range.domain !== range.parent?.domain) add(first, "span", { class: "domain" }, range.domain);
  if (range.kernels.length) {
    const longest = range.kernels[0].replace(/^.*?× (void )?/, "").replace(/[(<].*/, "");
    add(first, "span", { class: "kernel", title: range.kernels.join("\n") }, longest.slice(0, 40));
  }
  range.cells.forEach((cell, index) => {
    const isShare = cell && data.columns[index] === "share";
    add(row, "td", isShare ? { class: "share", style: `--share:${cell[0]}%` } : {}, cell?.[1] ?? "");
  });
}

function drawTree() {
  const wanted = byId("filter").value.trim().toLowerCase();
  for (const range of ranges) range.isShown = `${range.name}\n${range.domain}`.toLowerCase().includes(wanted);
  for (const range of ranges.toReversed()) if (range.isShown && range.parent) range.parent.isShown = true;
  byId("tree").replaceChildren();
  let count = 0;
  const pending = root.children.toReversed();
  for (let range; (range = pending.pop()); ) {
    if (!range.isShown) continue;
    const isOpen = range.isOpen || wanted !== "";
    if (count++ < MAX_ROWS) drawRow(range, isOpen);
    if (isOpen) for (const child of range.children.toReversed()) pending.push(child);
  }
  byId("shown").textContent = count > MAX_ROWS ? `The first ${MAX_ROWS} of ${count}; filter or sort for others` : "";
}

function drawHeadings() {
  ["range", ...data.columns].forEach((name, index) => {
    const heading = add(byId("headings"), "th");
    const button = add(heading, "button");
    // A counter's name may wrap after its backend's.
    for (const part of name.split(/(?<=:)/)) button.append(part, document.createElement("wbr"));
    button.addEventListener("click", () => {
      const before = heading.getAttribute("aria-sort");
      const sign = (before ? before === "descending" : index === 0) ? 1 : -1;
      for (const other of byId("headings").children) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      /** @param {Range} range */
      const value = (range) => range.cells[index - 1]?.[0] ?? sign * Number.MAX_VALUE;
      for (const { children } of ranges) {
        children.sort((a, b) => sign * (index ? value(a) - value(b) : a.name.localeCompare(b.name)));
      }
      drawTree();
    });
  });
}

/**
 * An end for an axis, whose half is a round number too.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** @param {Chart} chart */
function drawChart({ name, unit, isRate, lines, omitted }) {
  const [width, height, left] = [640, data.charts.length > 1 ? 130 : 270, 78];
  const title = add(byId("charts"), "h3", {}, isRate ? `${name} per second` : name);
  const values = lines.flatMap((line) => line.values.filter((value) => value !== null));
  const [low, high] = [-roundUp(-Math.min(0, ...values)), roundUp(Math.max(0, ...values)) || 1];
  const end = Math.max(...lines.map((line) => line.start + line.step * line.values.length), 1);
  /** @param {number} value */
  const y = (value) => 10 + (height - 30) * (1 - (value - low) / (high - low));
  const picture = add(byId("charts"), "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": name });
  for (const part of [0, 0.5, 1]) {
    const level = low + part * (high - low);
    add(picture, "line", { x1: left, x2: width, y1: y(level), y2: y(level) });
    add(picture, "text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, level ? amount(level, unit) : "0");
    const place = { x: left + part * (width - left), y: height - 3, "text-anchor": ["start", "middle", "end"][2 * part] };
    add(picture, "text", place, part ? amount(part * end, "ns") : "0");
  }
  lines.forEach((line, number) => {
    const points = line.values.map((value, index) => {
      const x = left + ((line.start + line.step * (index + 0.5)) / end) * (width - left);
      return value === null ? "" : `${(line.values[index - 1] ?? null) === null ? "M" : "L"}${x} ${y(value)}`;
    });
    add(picture, "path", { d: points.join(""), stroke: COLORS[number] });
    add(title, "span", { style: `color:${COLORS[number]}` }, line.name);
  });
  if (omitted) add(title, "span", {}, `and ${omitted} more devices, not drawn`);
}

/** @param {Heat} heat */
function drawHeat({ ranks, perColumn, rows }) {
  /**
   * @param {string} name
   * @param {number} depth
   */
  const strip = (name, depth) => {
    const line = add(byId("heat"), "div", { class: "strip" });
    add(line, "span", { title: name, style: `padding-left:${Math.min(depth, 6) * 10}px` }, name);
    return add(line, "div", { class: ranks <= 64 ? "cells few" : "cells" });
  };
  for (const { name, depth, cells } of rows) {
    const times = cells.filter((ns) => ns !== null).sort((a, b) => a - b);
    const [line, median] = [strip(name, depth), times[times.length >> 1] || 1];
    cells.forEach((ns, index) => {
      const last = Math.min((index + 1) * perColumn, ranks) - 1;
      const who = perColumn > 1 ? `the slowest of ranks ${index * perColumn} to ${last}` : `rank ${index}`;
      if (ns === null) return add(line, "i", { class: "missing", title: `${who}: no call ended` });
      const excess = Math.max(-1, Math.min(1, Math.log2(ns / median)));
      const style = `background:color-mix(in srgb, ${excess > 0 ? "#dc3d2a" : "#2f6fde"} ${100 * Math.abs(excess)}%, var(--line))`;
      return add(line, "i", { style, title: `${who}: ${amount(ns, "ns")}, ${(ns / median).toFixed(2)}× the median` });
    });
  }
  const axis = strip("", 0);
  if (ranks <= 16) for (let rank = 0; rank < ranks; rank++) add(axis, "small", {}, `${rank}`);
  else for (const rank of [0, ranks - 1]) add(axis, "span", { class: "hint", style: "flex:none" }, `${rank}`);
  add(byId("heat"), "div", { class: "hint legend" }, "Blue: half or less · red: twice or more · hatched: no call ended");
}

if (data.title) document.title = byId("title").textContent = data.title;
for (const [figure, label] of data.figures) {
  add(byId("figures"), "dt", {}, figure);
  add(byId("figures"), "dd", {}, label);
}
for (const note of data.notes) add(byId("notes"), "li", {}, note);
byId("measure").hidden = root.times[1] === 0;
byId("measure").addEventListener("change", () => drawFlame(root));
byId("filter").addEventListener("input", drawTree);
byId("charts").hidden = data.charts.length === 0;
byId("heat").hidden = data.heat === null;
drawFlame(root);
drawHeadings();
drawTree();
data.charts.forEach(drawChart);
if (data.heat) drawHeat(data.heat);
