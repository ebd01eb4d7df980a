// Charts. Each says what is under the pointer, or where the arrow keys have led.

import { add, addAxis, addSwatch, byId, clamp, dispatchKey } from "./dom.js";
import { page, textOf, valueOf } from "./model.js";

const LINE_COLOURS = ["#2f6fde", "#e8710a", "#188038", "#c5221f", "#9334e6", "#12a4af", "#b8860b", "#d01884"];

/**
 * Makes a picture readable as a grid of points.
 * @param {HTMLElement} plot
 * @param {HTMLElement} readout
 * @param {string} name
 * @param {number[]} size How many columns and rows it has.
 * @param {(column: number, row: number) => string} read Marks a point, and says what is there.
 */
export function makeReadable(plot, readout, name, [columns, rows], read) {
  let [column, row] = [0, 0];
  const go = (/** @type {number} */ x, y = row) => {
    [column, row] = [clamp(x, 0, columns - 1), clamp(y, 0, rows - 1)];
    readout.textContent = read(column, row);
  };
  Object.assign(plot, { tabIndex: 0, role: "application", ariaLabel: `${name}; the arrow keys read it` });
  readout.ariaLive = "polite";
  plot.addEventListener("focus", () => go(column));
  const point = (/** @type {PointerEvent} */ event) => {
    const { left, top, width, height } = plot.getBoundingClientRect();
    go(Math.floor(((event.clientX - left) / width) * columns), Math.floor(((event.clientY - top) / height) * rows));
  };
  // A tap moves no pointer.
  for (const kind of /** @type {const} */ (["pointermove", "pointerdown"])) plot.addEventListener(kind, point);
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
export function markCurrent(plot, element) {
  plot.querySelector(".current")?.classList.remove("current");
  element.classList.add("current");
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
export function drawChart({ name, levels, times, extremes, lines }) {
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
    addSwatch(title, LINE_COLOURS[number], page.names[line.name]);
  });
  const [cursor, count] = [add(picture, "line", { class: "cursor", y1: 0, y2: 100 }), Math.max(...lines.map((line) => line.points.length))];
  makeReadable(plot, add(byId("charts"), "p", { class: "hint" }, `It is between ${extremes.map(textOf).join(" and ")}.`), page.names[name], [count, 1], (column) => {
    const at = (100 * (column + 0.5)) / count;
    const readings = lines.map((line, number) => {
      const [time, level] = line.points.reduce((best, point) => (Math.abs(x(point[0]) - at) < Math.abs(x(best[0]) - at) ? point : best));
      if (number === 0) for (const side of ["x1", "x2"]) cursor.setAttribute(side, String(x(time)));
      return `${page.names[line.name]} at ${textOf(time)}: ${textOf(level) || "no sample"}`;
    });
    return readings.join("; ");
  });
}
