// Which rows and columns the table has, in which order.

import { ROOT, childrenIn, holding, matcher, nameOf, page, pathOf, textOf, valueOf } from "./model.js";
import { currentView, rowAt, state } from "./state.js";

/** @typedef {{place: number, depth: number, isOpen?: boolean}} Line */

/** The rows that the reader has folded, such as `tree.4`. */
export const folded = new Set();

export const currentTable = () => page.tables[currentView().table];

/** The places of those that are shown. */
export function shownColumns() {
  const [switched, { columns }] = [state.columns.split("|"), currentTable()];
  const sorted = state.sort.replace(/^-/, "");
  const isShown = (/** @type {Column} */ { name, shown }) => (shown !== null) !== switched.includes(name) || name === sorted;
  const rank = (/** @type {number} */ place) => columns[place].shown ?? columns.length;
  return [...columns.keys()].filter((place) => isShown(columns[place])).sort((a, b) => rank(a) - rank(b));
}

/** @type {{key: string, order: number[], children: Map<number, number[]>} | undefined} */
let lastOrder;

/** Rows without a number come last either way. */
function ordered() {
  const [table, key] = [currentTable(), `${state.view} ${state.sort}`];
  if (lastOrder?.key === key) return lastOrder;
  const [sign, name] = state.sort.startsWith("-") ? [-1, state.sort.slice(1)] : [1, state.sort];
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
  if (shape === "callers") return pathOf(table, row.parent) || "(no caller)";
  return shape === "paths" ? pathOf(table, place) : nameOf(row) + (row.kind === "mark" ? " (mark)" : "");
}

/** The row whose callers are listed. For a part, that is its range. */
export function callee() {
  const found = rowAt(state.of) ?? rowAt(state.row);
  return found?.row.kind === "part" ? found.table.rows[found.row.parent ?? 0] : found?.row;
}

/** @returns {Line[]} */
export function listLines() {
  const [table, view, { order, children }] = [currentTable(), currentView(), ordered()];
  const [matches, isFiltered] = [matcher(state.filter), state.filter.trim() !== ""];
  if (view.shape !== "tree") {
    const wanted = view.shape === "callers" ? callee() : undefined;
    const isListed = (/** @type {Row} */ row) =>
      view.shape === "paths" ? row.cells.length > 0 : row.name === wanted?.name && row.domain === wanted.domain && row.kind === wanted.kind;
    /** @type {(row: Row | undefined) => boolean} */
    const pathMatches = (row) => row !== undefined && (matches(row) || pathMatches(table.rows[row.parent ?? ROOT]));
    return order.filter((place) => isListed(table.rows[place]) && pathMatches(table.rows[place])).map((place) => ({ place, depth: 0 }));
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
    line.isOpen = isFiltered || !folded.has(`${view.table}.${place}`);
    if (line.isOpen) for (const child of below.reverse()) pending.push({ place: child, depth: depth + 1 });
  }
  return lines;
}
