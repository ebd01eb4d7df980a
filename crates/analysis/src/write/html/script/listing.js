// Which rows and columns the table has, in which order.

import { ROOT, childrenIn, holding, launchedIn, matcher, nameOf, page, pathOf, textOf, valueOf } from "./model.js";
import { currentView, ofView, rowAt, state } from "./state.js";

/** @typedef {{place: number, depth: number, isOpen?: boolean}} Line */

/** A filter starts with every match in sight, and so has folds of its own. */
export const foldsKey = () => (state.filter.trim() ? "folded.filtered" : "folded");

/** The rows that the reader has folded, such as `tree.4`. */
export const foldedRows = () => new Set(state[foldsKey()].split("|").filter(Boolean));

export const currentTable = () => page.tables[currentView().table];

/** The places of those that are shown. */
export function shownColumns() {
  const [switched, { columns }] = [state[ofView("columns")].split("|"), currentTable()];
  const sorted = state[ofView("sort")].replace(/^-/, "");
  const isShown = (/** @type {Column} */ { name, shown }) => (shown !== null) !== switched.includes(name) || name === sorted;
  const rank = (/** @type {number} */ place) => columns[place].shown ?? columns.length;
  return [...columns.keys()].filter((place) => isShown(columns[place])).sort((a, b) => rank(a) - rank(b));
}

/** @type {{key: string, order: number[], children: Map<number, number[]>} | undefined} */
let lastOrder;

/** Rows without a number come last either way. */
function ordered() {
  const sort = state[ofView("sort")] || (currentView().shape === "callers" ? "-total_ns" : "");
  const [table, key] = [currentTable(), `${state.view} ${sort}`];
  if (lastOrder?.key === key) return lastOrder;
  const [sign, name] = sort.startsWith("-") ? [-1, sort.slice(1)] : [1, sort];
  const [order, column] = [[...table.rows.keys()], table.columns.findIndex((column) => column.name === name)];
  if (column >= 0 || name === "name") {
    const values = table.rows.map((row) => valueOf(row.cells[column]));
    const texts = table.rows.map((row, place) => (column < 0 ? labelOf(place) : textOf(row.cells[column])));
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    order.sort((a, b) => {
      const [first, second] = [values[a], values[b]];
      if (first !== null && second !== null) return sign * (first - second);
      const lacking = Number(first === null) - Number(second === null) || Number(!texts[a]) - Number(!texts[b]);
      return lacking || sign * compare(texts[a], texts[b]);
    });
  }
  return (lastOrder = { key, order, children: childrenIn(table, order) });
}

/**
 * What stands in a row's first cell.
 * @param {number} place
 */
export function labelOf(place) {
  const [table, { shape }] = [currentTable(), currentView()];
  const row = table.rows[place];
  if (shape === "callers") return pathOf(table, callee()?.kind === "kernel" ? place : row.parent) || "(no caller)";
  return shape === "paths" ? pathOf(table, place) : nameOf(row) + (row.kind === "mark" ? " (mark)" : "");
}

/** The row whose callers are listed. For a part or a single call, that is its range. */
export function callee() {
  const found = rowAt(state.of) ?? rowAt(state.row);
  if (found?.row.range !== undefined) return page.tables.tree.rows[found.row.range];
  return found?.row.kind === "part" ? found.table.rows[found.row.parent ?? 0] : found?.row;
}

/** @returns {Line[]} */
export function listLines() {
  const [table, view, { order, children }] = [currentTable(), currentView(), ordered()];
  const [matches, folded] = [matcher(state.filter), foldedRows()];
  if (view.shape !== "tree") {
    const wanted = view.shape === "callers" ? callee() : undefined;
    const isListed = (/** @type {Row} */ row) => {
      if (wanted?.kind === "kernel") return launchedIn(row, wanted) !== undefined;
      return view.shape === "paths" ? row.cells.length > 0 : row.name === wanted?.name && row.domain === wanted.domain && row.kind === wanted.kind;
    };
    /** @type {(row: Row | undefined) => boolean} */
    const pathMatches = (row) => row !== undefined && (matches(row) || pathMatches(table.rows[row.parent ?? ROOT]));
    const places = order.filter((place) => isListed(table.rows[place]) && pathMatches(table.rows[place]));
    const kernelTime = (/** @type {number} */ place) => Number(wanted && valueOf(launchedIn(table.rows[place], wanted)?.[2]));
    if (wanted?.kind === "kernel" && !state[ofView("sort")]) places.sort((a, b) => kernelTime(b) - kernelTime(a));
    return places.map((place) => ({ place, depth: 0 }));
  }
  const holds = holding(table, (row) => matches(row) || (row.kind === "part" && matches(table.rows[row.parent ?? 0])));
  const lines = [];
  /** @type {Line[]} */
  const pending = [{ place: ROOT, depth: -1 }];
  for (let line; (line = pending.pop()); ) {
    const { place, depth } = line;
    const below = children.get(place)?.filter((child) => holds[child]);
    if (place !== ROOT) lines.push(line);
    if (!below?.length) continue;
    line.isOpen = !folded.has(`${view.table}.${place}`);
    if (line.isOpen) for (const child of below.reverse()) pending.push({ place: child, depth: depth + 1 });
  }
  return lines;
}
