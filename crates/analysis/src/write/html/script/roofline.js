// Each range's rate against its intensity, under the roofs that it is held against.

import { add, addAxis, addLine, amountText, byId } from "./dom.js";
import { page, pathOf, textOf, valueOf } from "./model.js";
import { goTo } from "./state.js";

/**
 * The powers of ten around some values, and where a value is between them, in percent.
 * @param {number[]} values
 */
function logarithmic(values) {
  const [low, high] = [Math.floor(Math.log10(Math.min(...values) / 1.2)), Math.ceil(Math.log10(Math.max(...values) * 1.2))];
  const ticks = Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step));
  return { ticks, at: (/** @type {number} */ value) => (100 * (Math.log10(value) - low)) / (high - low) };
}

/** @param {Roofline} roofline */
export function drawRoofline({ points, roofs }) {
  const number = (/** @type {Cell} */ cell) => Number(valueOf(cell));
  const peaks = roofs.map(([flops, bytes]) => [number(flops), number(bytes)]);
  const x = logarithmic([...points.map((point) => number(point[1])), ...peaks.map(([flops, bytes]) => flops / bytes)]);
  const y = logarithmic([...points.map((point) => number(point[2])), ...peaks.map(([flops]) => flops)]);
  const frame = add(byId("roofline"), "div", { class: "chart" });
  addAxis(frame, y.ticks.map((tick) => amountText(tick, "")));
  const plot = add(frame, "div", { class: "plot" });
  addAxis(frame, x.ticks.map((tick) => amountText(tick, "")));
  const picture = add(plot, "svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true });
  for (const at of y.ticks.map(y.at)) add(picture, "line", { x1: 0, x2: 100, y1: at, y2: at });
  for (const at of x.ticks.map(x.at)) add(picture, "line", { x1: at, x2: at, y1: 0, y2: 100 });
  for (const [flops, bytes] of peaks) {
    const corners = [x.ticks[0], flops / bytes, Number(x.ticks.at(-1))].map((at) => `${x.at(at)} ${100 - y.at(Math.min(flops, at * bytes))}`);
    add(picture, "path", { d: `M${corners.join("L")}`, style: "stroke:var(--accent)" });
  }
  const named = roofs.map(([flops, bytes, origin]) => `The roof is ${textOf(flops)}FLOP/s and ${textOf(bytes)}B/s, from ${page.names[origin]}.`);
  add(byId("roofline"), "p", { class: "hint" }, `FLOP/s against FLOP per byte. ${named.join(" ") || "Give --peak to draw a roof."}`);
  const list = add(byId("roofline"), "div", { class: "list" });
  points.forEach(([place, intensity, rate, share], index) => {
    const [path, open] = [pathOf(page.tables.tree, place), () => goTo("tree", place)];
    const style = `left:${x.at(number(intensity))}%;bottom:${y.at(number(rate))}%`;
    add(plot, "span", { class: "point", style, title: path, "aria-hidden": true }, String(index + 1)).addEventListener("click", open);
    const texts = [`${index + 1}. ${path}`, `${textOf(intensity)} FLOP/B`, `${textOf(rate)}FLOP/s`, textOf(share)];
    addLine(list, texts.filter(Boolean), 100 * number(share), open);
  });
}
