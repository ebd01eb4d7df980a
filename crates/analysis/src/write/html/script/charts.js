// Charts. Each says what is under the pointer, or where the arrow keys have led.

import { add, byId, clamp, dispatchKey, diverging } from "./dom.js";
import { lineage, nameOf, page, pathOf, textOf, valueOf } from "./model.js";

const LINE_COLOURS = ["#2f6fde", "#e8710a", "#188038", "#c5221f", "#9334e6", "#12a4af", "#b8860b", "#d01884"];

/**
 * Makes a picture readable as a grid of points.
 * @param {HTMLElement} plot
 * @param {HTMLElement} readout
 * @param {string} name
 * @param {number[]} size How many columns and rows it has.
 * @param {(column: number, row: number) => string} read Marks a point, and says what is there.
 */
function makeReadable(plot, readout, name, [columns, rows], read) {
  let [column, row] = [0, 0];
  const go = (/** @type {number} */ x, y = row) => {
    [column, row] = [clamp(x, 0, columns - 1), clamp(y, 0, rows - 1)];
    readout.textContent = read(column, row);
  };
  Object.assign(plot, { tabIndex: 0, role: "application", ariaLabel: `${name}; the arrow keys read it` });
  readout.ariaLive = "polite";
  plot.addEventListener("focus", () => go(column));
  plot.addEventListener("pointermove", (event) => {
    const { left, top, width, height } = plot.getBoundingClientRect();
    go(Math.floor(((event.clientX - left) / width) * columns), Math.floor(((event.clientY - top) / height) * rows));
  });
  plot.addEventListener("keydown", (event) =>
    dispatchKey(event, {
      ArrowLeft: () => go(column - 1),
      ArrowRight: () => go(column + 1),
      ArrowUp: () => go(column, row - 1),
      ArrowDown: () => go(column, row + 1),
      Home: () => go(0),
      End: () => go(columns),
    }),
  );
}

/**
 * @param {Element} plot
 * @param {Element} element
 */
function markCurrent(plot, element) {
  plot.querySelector(".current")?.classList.remove("current");
  element.classList.add("current");
}

/**
 * @param {Element} parent
 * @param {string[]} texts
 */
function addAxis(parent, texts) {
  const axis = add(parent, "div", { class: "axis" });
  for (const text of texts) add(axis, "span", {}, text);
  return axis;
}

/**
 * @param {Element} parent
 * @param {[Cell[], number[]]} histogram
 * @param {[string, Cell][]} pins In ascending order.
 */
export function drawHistogram(parent, [edges, counts], pins) {
  const [plot, most] = [add(parent, "div", { class: "plot bars" }), Math.max(...counts)];
  // A single slow call has to be visible beside a million others.
  const bars = counts.map((count) => add(plot, "i", { style: `height:${count && Math.max(4, (100 * count) / most)}%` }));
  let last = -Infinity;
  for (const [name, cell] of pins) {
    const bar = clamp(edges.findLastIndex((edge) => Number(valueOf(edge)) <= Number(valueOf(cell))), 0, counts.length - 1);
    const left = (100 * (bar + 0.5)) / counts.length;
    add(plot, "span", { class: left > 90 ? "pin late" : "pin", style: `left:${left}%` }, left - last > 16 ? name : "");
    if (left - last > 16) last = left;
  }
  addAxis(parent, [edges[0], edges[counts.length]].map(textOf));
  const readout = add(parent, "p", { class: "hint" }, "Calls by duration, on a logarithmic scale.");
  makeReadable(plot, readout, "Calls by duration", [counts.length, 1], (bar) => {
    markCurrent(plot, bars[bar]);
    return `Calls from ${textOf(edges[bar])} to ${textOf(edges[bar + 1])}: ${counts[bar]}`;
  });
}

/** @param {Chart} chart */
function drawChart({ name, levels, times, lines }) {
  const title = add(byId("charts"), "h3", {}, page.names[name]);
  const frame = add(byId("charts"), "div", { class: "chart" });
  addAxis(frame, levels.map(textOf));
  const plot = add(frame, "div", { class: "plot" });
  addAxis(frame, times.map(textOf));
  const picture = add(plot, "svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true });
  const [low, high, end] = [levels[0], levels[2], times[2]].map((cell) => Number(valueOf(cell)));
  const x = (/** @type {Cell} */ time) => (100 * Number(valueOf(time))) / end;
  for (const y of [0, 50, 100]) add(picture, "line", { x1: 0, x2: 100, y1: y, y2: y });
  lines.forEach((line, number) => {
    const steps = line.points.map(([time, level], index) => {
      const point = `${x(time)} ${(100 * (high - Number(valueOf(level)))) / (high - low)}`;
      return !level ? "" : line.points[index - 1]?.[1] ? `L${point}` : `M${point}h0`;
    });
    add(picture, "path", { d: steps.join(""), style: `stroke:${LINE_COLOURS[number]}` });
    add(title, "span", { class: "swatch", style: `background:${LINE_COLOURS[number]}` });
    title.append(page.names[line.name]);
  });
  const [cursor, count] = [add(picture, "line", { class: "cursor", y1: 0, y2: 100 }), Math.max(...lines.map((line) => line.points.length))];
  makeReadable(plot, add(byId("charts"), "p", { class: "hint" }), page.names[name], [count, 1], (column) => {
    const at = (100 * (column + 0.5)) / count;
    for (const side of ["x1", "x2"]) cursor.setAttribute(side, String(at));
    const readings = lines.map((line) => {
      const [time, level] = line.points.reduce((best, point) => (Math.abs(x(point[0]) - at) < Math.abs(x(best[0]) - at) ? point : best));
      return `${page.names[line.name]} at ${textOf(time)}: ${textOf(level) || "no sample"}`;
    });
    return readings.join("; ");
  });
}

/** @param {Heat} heat */
function drawHeat({ ranks, per_column: perColumn, strips }) {
  const [frame, tree] = [add(byId("heat"), "div", { class: "strips" }), page.tables.tree];
  const [labels, plot] = [add(frame, "div", { class: "labels" }), add(frame, "div", { class: "plot" })];
  for (const { row, cells } of strips) {
    const indent = Math.min(lineage(tree, row).length - 1, 6) * 10;
    add(labels, "div", { class: "cut", style: `padding-left:${indent}px` }, nameOf(tree.rows[row]));
    const strip = add(plot, "div", { class: ranks <= 64 ? "strip few" : "strip" });
    for (const [time, ratio] of cells) {
      add(strip, "i", time ? { style: `background:${diverging(Math.log2(Number(valueOf(ratio))), "var(--line)")}` } : { class: "missing" });
    }
  }
  addAxis(frame, (ranks <= 16 ? [...Array(ranks).keys()] : [0, ranks - 1]).map(String)).classList.toggle("each", ranks <= 16);
  const readout = add(byId("heat"), "p", { class: "hint" }, "Blue is half the median or less, red twice or more. Hatched: no call ended.");
  makeReadable(plot, readout, "Each rank's time", [strips[0].cells.length, strips.length], (column, line) => {
    const { row, median, cells } = strips[line];
    const [[time, ratio], last] = [cells[column], Math.min((column + 1) * perColumn, ranks) - 1];
    const who = perColumn > 1 ? `the slowest of ranks ${column * perColumn} to ${last}` : `rank ${column}`;
    markCurrent(plot, plot.children[line].children[column]);
    return `${pathOf(tree, row)}, ${who}: ${time ? `${textOf(time)}, ${textOf(ratio)} the median of ${textOf(median)}` : "no call ended"}`;
  });
}

export function drawCharts() {
  [byId("charts").hidden, byId("heat").hidden] = [page.charts.length === 0, page.heat === null];
  page.charts.forEach(drawChart);
  if (page.heat) drawHeat(page.heat);
}
