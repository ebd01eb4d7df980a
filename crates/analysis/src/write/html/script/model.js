// The page's data, and ways through its tables.

import { byId, noteNames } from "./dom.js";

/** @type {Page} */
export const page = JSON.parse(byId("data").textContent ?? "");
const [cellValues, cellTexts, cellReasons] = page.cells;
noteNames(Object.values(page.tables).flatMap(({ rows }) => rows.map(({ name }) => page.names[name])));

/** @param {Cell | undefined} cell */
export const valueOf = (cell) => cellValues[cell ?? 0];
/** @param {Cell | undefined} cell */
export const textOf = (cell) => cellTexts[cell ?? 0];
/** @param {Cell | undefined} cell */
export const reasonOf = (cell) => page.names[cellReasons[cell ?? 0]];
/** @param {Row} row */
export const nameOf = (row) => page.names[row.name] || '""';

/**
 * @template T
 * @param {List<T>} list
 * @returns {T}
 */
export const listOf = (list) => JSON.parse(page.lists[list]);

/**
 * @param {Table} table
 * @param {Row} row
 * @param {string} name
 */
export const cellOf = (table, row, name) => row.cells[table.columns.findIndex((column) => column.name === name)] ?? 0;

/**
 * @param {Table} table
 * @param {Row} row
 * @param {Column} column
 */
export function whyBlank(table, row, column) {
  if (row.kind === "mark") return "a mark is an instant, and has only a count";
  if (row.kind === "outside") return "this row has only what no range caused";
  if (!row.cells.length) return "the filter leaves this range out";
  return row.kind !== "kernel" && valueOf(cellOf(table, row, "calls")) === 0 ? "no call of this range ended" : column.blank;
}

/**
 * A row's ancestors and then itself, as places in the table.
 * @param {Table} table
 * @param {number | undefined} place
 */
export function lineage(table, place) {
  const places = [];
  for (; place !== undefined; place = table.rows[place].parent) places.push(place);
  return places.reverse();
}

/**
 * @param {Table} table
 * @param {number | undefined} place
 */
export function pathOf(table, place) {
  return lineage(table, place)
    .map((above) => nameOf(table.rows[above]))
    .join(" / ");
}

/** Under this key are the outermost rows. */
export const ROOT = -1;

/**
 * @param {Table} table
 * @param {Iterable<number>} order
 */
export function childrenIn(table, order) {
  return Map.groupBy(order, (place) => table.rows[place].parent ?? ROOT);
}

const lowerCaseNames = page.names.map((name) => name.toLowerCase());

/**
 * A test for the rows that a filter matches, by name or domain and in any case.
 * @param {string} filter
 */
export function matcher(filter) {
  const wanted = filter.trim().toLowerCase();
  const hits = lowerCaseNames.map((name) => name.includes(wanted));
  return (/** @type {Pick<Row, "name" | "domain" | "full">} */ row) =>
    hits[row.name] || hits[row.domain ?? 0] || hits[row.full ?? 0];
}

/**
 * For each row, whether it or a descendant passes the test.
 * @param {Table} table
 * @param {(row: Row) => boolean} test
 */
export function holding(table, test) {
  const holds = new Uint8Array(table.rows.length);
  table.rows.forEach((row, place) => {
    /** @type {number | undefined} */
    let above = test(row) ? place : undefined;
    for (; above !== undefined && !holds[above]; above = table.rows[above].parent) holds[above] = 1;
  });
  return holds;
}

/** The place of each kernel in its table, by its name. */
export const kernelPlaces = new Map(page.tables.kernels?.rows.map((row, place) => [row.name, place]));

/**
 * A kernel's launches and time, if a range has launched it itself.
 * @param {Row} range
 * @param {Row} kernel
 */
export const launchedIn = (range, kernel) => (range.kind === "part" ? undefined : range.own?.find(([name]) => name === kernel.name));
