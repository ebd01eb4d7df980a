// What the reader has chosen. It is kept in the address, so that a reload or a link keeps it.

import { page } from "./model.js";

/** @param {string} id */
export const viewNamed = (id) => page.views.find((view) => view.id === id);

const OPENING = {
  view: page.opening[0],
  filter: "",
  /** A column's name, after a minus for the largest first. */
  sort: "",
  /** The names of the columns that have been switched on or off, with a bar between them. */
  columns: "",
  /** A table and a place in it, such as `tree.4`. So is `of`, the row whose callers are listed. */
  row: `${viewNamed(page.opening[0])?.table}.${page.opening[1]}`,
  of: "",
  measure: page.measures[0]?.name ?? "",
  /** A place in the tree, and how many of its widest children are left out, such as `4.0`. */
  zoom: "",
};

export const state = { ...OPENING };

export const currentView = () => viewNamed(state.view) ?? page.views[0];

/** @param {string} reference */
export function rowAt(reference) {
  const [id, number] = reference.split(".");
  const [table, place] = [Object.hasOwn(page.tables, id) ? page.tables[id] : undefined, Number(number)];
  return table?.rows[place] && { id, table, place, row: table.rows[place] };
}

/** @typedef {keyof typeof OPENING} Choice */
/** @type {[Choice[], () => void][]} */
const watchers = [];

/**
 * Draws now, and again after any of these has changed.
 * @param {Choice[]} choices
 * @param {() => void} draw
 */
export function watch(choices, draw) {
  watchers.push([choices, draw]);
  draw();
}

let addressTimer = 0;

function writeAddress() {
  const changed = Object.entries(state).filter(([key, value]) => value !== OPENING[/** @type {Choice} */ (key)]);
  // In a notebook's frame there is no address to keep.
  if (location.protocol === "about:") return;
  history.replaceState(null, "", `#${new URLSearchParams(changed)}`);
}

/** @param {Partial<typeof OPENING>} changes */
export function choose(changes) {
  const before = { ...state };
  Object.assign(state, changes);
  for (const [choices, draw] of watchers) if (choices.some((key) => state[key] !== before[key])) draw();
  // Browsers refuse an address that changes as fast as a key repeats.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(writeAddress, 100);
}

export function readAddress() {
  const given = [...new URLSearchParams(location.hash.slice(1))].filter(([key]) => Object.hasOwn(OPENING, key));
  choose({ ...OPENING, ...Object.fromEntries(given) });
}

/**
 * Selects a row in a view that has it, whatever the filter was.
 * @param {string} table
 * @param {number} place
 */
export function goTo(table, place) {
  const view = [currentView(), ...page.views].find((view) => view.table === table && view.shape !== "callers");
  choose({ row: `${table}.${place}`, ...(view && view !== currentView() && { view: view.id, sort: "" }) });
}
