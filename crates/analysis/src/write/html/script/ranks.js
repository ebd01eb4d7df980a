// The ranks side by side: their work against their waiting, and each range's time.

import { makeReadable, markCurrent } from "./charts.js";
import { add, addAxis, addName, addStack, addSwatch, byId, diverging } from "./dom.js";
import { ACTIVITIES } from "./lanes.js";
import { lineage, nameOf, page, pathOf, textOf, valueOf } from "./model.js";
import { goTo } from "./state.js";

/** With more ranks, a cell is too narrow for its time. */
const LABELLED_RANKS = 8;

/** @param {Ranks} ranks */
export function drawRanks({ count, late, bars, verdict }) {
  const [section, colours] = [byId("heat"), [ACTIVITIES[2][1], ACTIVITIES[1][1]]];
  const title = add(section, "h2", {}, "Each rank's time");
  ["work", "waiting for the others"].forEach((text, place) => addSwatch(title, colours[place], text));
  add(section, "p", {}, page.names[verdict]);
  const [frame, most] = [add(section, "div", { class: "ranks" }), Math.max(...bars.map(([, work, wait]) => Number(valueOf(work)) + Number(valueOf(wait))))];
  for (const [rank, work, wait] of bars) {
    add(frame, "span", { class: rank === late ? "fails" : undefined }, `rank ${rank}${rank === late ? ", late" : ""}`);
    addStack(frame, [work, wait].map((cell) => (100 * Number(valueOf(cell))) / most), colours);
    add(frame, "span", {}, `${textOf(work)} + ${textOf(wait)}`);
  }
  if (count > bars.length) add(section, "p", { class: "hint" }, `Of ${count} ranks, those that work the most and the least.`);
}

/** @param {Heat} heat */
export function drawHeat({ ranks, present, per_column: perColumn, strips }) {
  add(byId("heat"), "h2", {}, "Each range's time against the median rank's");
  const [frame, tree] = [add(byId("heat"), "div", { class: "strips" }), page.tables.tree];
  const [labels, plot] = [add(frame, "div", { class: "labels" }), add(frame, "div", { class: "plot" })];
  for (const { row, cells } of strips) {
    const indent = Math.min(lineage(tree, row).length - 1, 6) * 10;
    const label = add(labels, "button", { class: "link", style: `padding-left:${indent}px` });
    addName(label, nameOf(tree.rows[row]));
    label.addEventListener("click", () => goTo("tree", row));
    const strip = add(plot, "div", { class: ranks <= 64 ? "strip few" : "strip" });
    for (const [time, ratio] of cells) {
      add(strip, "i", time ? { style: `background:${diverging(Math.log2(Number(valueOf(ratio))), "#e2e5ea")}` } : { class: "missing" }, ranks <= LABELLED_RANKS ? textOf(time) : "");
    }
  }
  addAxis(frame, (ranks <= 16 ? [...Array(ranks).keys()] : [0, ranks >> 1, ranks - 1]).map((rank, place) => `${place ? "" : "rank "}${present?.[rank] ?? rank}`)).classList.toggle("each", ranks <= 16);
  const readout = add(byId("heat"), "p", { class: "hint" }, "Blue is half the median or less, red twice or more. Hatched: no call ended.");
  makeReadable(plot, readout, "Each rank's time", [strips[0].cells.length, strips.length], (column, line) => {
    const { row, median, cells } = strips[line];
    const [[time, ratio], last] = [cells[column], Math.min((column + 1) * perColumn, ranks) - 1];
    const who = perColumn > 1 ? `the slowest of ranks ${column * perColumn} to ${last}` : `rank ${present?.[column] ?? column}`;
    markCurrent(plot, plot.children[line].children[column]);
    return `${pathOf(tree, row)}, ${who}: ${time ? `${textOf(time)}, ${textOf(ratio)} the median of ${textOf(median)}` : "no call ended"}`;
  });
}
