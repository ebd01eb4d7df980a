// The table. Only the rows in sight exist, and the focus stays on the table while they come and go.

import { add, addName, byId, clamp, dispatchKey } from "./dom.js";
import { callee, currentTable, foldedRows, foldsKey, labelOf, listLines, shownColumns } from "./listing.js";
import { lineage, nameOf, page, reasonOf, textOf, valueOf, whyBlank } from "./model.js";
import { choose, currentView, rowAt, state, watch } from "./state.js";

const ROW_PIXELS = 26;
const ROWS_IN_SIGHT = 22;
const SPARE_ROWS = 6;
/** @type {Record<string, string>} */
const CAPTIONS = {
  tree: "Each range under the one that called it. Self time leaves out the children.",
  flat: "Each name once, wherever it was called. The share is of self time.",
  kernels: "Each kernel, whichever range launched it.",
  slowest: "The longest single calls. A start counts from the run's.",
  runtime_calls: "The host's time in the GPU runtime's calls.",
  changes: "Failures first, and then the largest changes.",
};

const hasDomains = new Set(page.tables.tree.rows.map((row) => row.domain).filter(Boolean)).size > 1;
/** @type {ReturnType<typeof listLines>} */
let tableLines = [];

const referenceTo = (/** @type {number} */ place) => `${currentView().table}.${place}`;

function selectedLine() {
  const selected = rowAt(state.row);
  return selected?.id === currentView().table ? tableLines.findIndex(({ place }) => place === selected.place) : -1;
}

/**
 * @param {number} place
 * @param {boolean} isOpen
 */
function setOpen(place, isOpen) {
  const folded = foldedRows();
  folded[isOpen ? "delete" : "add"](referenceTo(place));
  choose({ [foldsKey()]: [...folded].join("|") });
}

/**
 * @param {number} index
 * @param {number[]} columns
 */
function drawLine(index, columns) {
  const [{ place, depth, isOpen }, table] = [tableLines[index], currentTable()];
  const [row, isSelected] = [table.rows[place], state.row === referenceTo(place)];
  const states = { "aria-rowindex": index + 2, "aria-level": depth + 1, "aria-expanded": isOpen, "aria-selected": isSelected };
  const line = add(byId("body"), "div", { role: "row", id: `row-${place}`, class: row.kind, style: `top:${index * ROW_PIXELS}px`, ...states });
  if (isSelected) byId("grid").setAttribute("aria-activedescendant", line.id);
  line.addEventListener("click", () => choose({ row: referenceTo(place) }, true));
  const first = add(line, "div", { role: "gridcell", title: labelOf(place), style: `padding-left:${Math.min(depth, 12) * 14}px` });
  const toggle = add(first, "span", { class: "toggle", "aria-hidden": true });
  toggle.addEventListener("click", () => isOpen !== undefined && setOpen(place, !isOpen));
  addName(first, labelOf(place));
  if (hasDomains && row.domain && row.domain !== table.rows[row.parent ?? -1]?.domain) add(first, "span", { class: "domain" }, page.names[row.domain]);
  for (const column of columns) {
    const [cell, { name, heading }] = [row.cells[column], table.columns[column]];
    const kind = name === "share" ? "filled" : textOf(cell) === "FAILS" ? "fails" : ["fields", "source"].includes(name) ? "words cut" : "";
    const style = name === "share" ? `--fill:${valueOf(cell) ?? 0}%` : undefined;
    add(line, "div", { role: "gridcell", class: kind, style, title: reasonOf(cell) || textOf(cell) || `"${heading}" is blank: ${whyBlank(table, row, table.columns[column])}` }, textOf(cell));
  }
}

function drawLines() {
  const first = Math.max(0, Math.floor(byId("grid").scrollTop / ROW_PIXELS) - SPARE_ROWS);
  const [end, columns] = [Math.min(tableLines.length, first + ROWS_IN_SIGHT + 2 * SPARE_ROWS), shownColumns()];
  byId("grid").removeAttribute("aria-activedescendant");
  byId("body").replaceChildren();
  for (let index = first; index < end; index++) drawLine(index, columns);
}

function relist() {
  tableLines = listLines();
  byId("body").style.height = `${tableLines.length * ROW_PIXELS}px`;
  byId("grid").ariaRowCount = String(tableLines.length + 1);
  const [view, row] = [currentView(), callee()];
  const about = view.shape !== "callers" ? (CAPTIONS[view.id] ?? "")
    : row?.kind === "kernel" ? `Each range that launched ${nameOf(row)}, by the kernel's time there. The numbers are the range's.`
    : !row || row.kind === "call" ? "Select a range, a kernel or a slow call to see its callers."
    : `Each caller of ${nameOf(row)}, with the numbers of the calls that it made.`;
  byId("caption").textContent = `${tableLines.length} ${tableLines.length === 1 ? "row" : "rows"}. ${about}`;
  drawLines();
}

/** Unfolds and scrolls until the selected row is in sight. */
function reveal() {
  const selected = rowAt(state.row);
  const above = selected ? lineage(selected.table, selected.row.parent) : [];
  const folded = foldedRows();
  if (above.filter((place) => folded.delete(`${selected?.id}.${place}`)).length) choose({ [foldsKey()]: [...folded].join("|") });
  scrollToSelected();
}

function scrollToSelected() {
  const grid = byId("grid");
  const [top, room] = [selectedLine() * ROW_PIXELS, grid.clientHeight - byId("headings").offsetHeight];
  grid.scrollTop = top < 0 ? 0 : clamp(grid.scrollTop, top + ROW_PIXELS - room, top);
  drawLines();
  if (grid.matches(":focus")) grid.querySelector("[aria-selected=true] > *")?.scrollIntoView({ block: "nearest" });
}

/** @param {KeyboardEvent} event */
function moveAmongLines(event) {
  if (event.target !== byId("grid") || !tableLines.length) return;
  const index = selectedLine();
  const go = (/** @type {number} */ to) => () => choose({ row: referenceTo(tableLines[clamp(to, 0, tableLines.length - 1)].place) });
  const { place, depth, isOpen } = tableLines[Math.max(index, 0)];
  const parent = tableLines.findLastIndex((line, other) => other < index && line.depth < depth);
  dispatchKey(event, {
    ArrowUp: go(index - 1),
    ArrowDown: go(index + 1),
    PageUp: go(index - ROWS_IN_SIGHT),
    PageDown: go(index + ROWS_IN_SIGHT),
    Home: go(0),
    End: go(Infinity),
    ArrowLeft: isOpen ? () => setOpen(place, false) : go(parent < 0 ? index : parent),
    ArrowRight: isOpen === false ? () => setOpen(place, true) : go(isOpen ? index + 1 : index),
  });
}

export function startTable() {
  byId("grid").addEventListener("scroll", drawLines);
  byId("grid").addEventListener("keydown", moveAmongLines);
  watch(["view", "columns", "sort", "filter", "of", "folded"], relist);
  watch(["view", "row"], reveal);
  watch(["filter"], scrollToSelected);
}
