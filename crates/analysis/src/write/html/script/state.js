// What the reader has chosen. It is kept in the address, so that a reload or a link keeps it, and Back undoes it.

import { byId } from "./dom.js";
import { matcher, page } from "./model.js";

/** @param {string} id */
export const viewNamed = (id) => page.views.find((view) => view.id === id);

/** @type {Record<string, string>} */
const OPENING = {
  view: page.opening[0],
  filter: "",
  /** A table and a place in it, such as `tree.4`. So is `of`, the row whose callers are listed. */
  row: `${viewNamed(page.opening[0])?.table}.${page.opening[1]}`,
  of: "",
  /** The rows that are folded, with a bar between them: without a filter, and under the present one. */
  folded: "",
  "folded.filtered": "",
  measure: page.measures[0]?.name ?? "",
  /** A place in the tree, and how many of its widest children are left out, such as `4.0`. */
  zoom: "",
  /** The timeline's, as `from-to` in nanoseconds, and a lane and a place in it. */
  window: "",
  slice: "",
  // Each view's order, as a column's name, after a minus for the largest first; and the columns that have been switched.
  ...Object.fromEntries(page.views.flatMap(({ id }) => [`sort.${id}`, `columns.${id}`].map((key) => [key, ""]))),
};
/** A change of one of these is a step that Back undoes. */
const STEPS = ["view", "of", "measure", "zoom", "sort"];

export const state = { ...OPENING };

export const currentView = () => viewNamed(state.view) ?? page.views[0];

/** @param {string} reference */
export function rowAt(reference) {
  const [id, number] = reference.split(".");
  const [table, place] = [Object.hasOwn(page.tables, id) ? page.tables[id] : undefined, Number(number)];
  return table?.rows[place] && { id, table, place, row: table.rows[place] };
}

/**
 * The key of the current view's own choice.
 * @param {"sort" | "columns"} choice
 */
export const ofView = (choice) => `${choice}.${currentView().id}`;

/** @type {[string[], () => void][]} */
const watchers = [];

/**
 * Draws now, and again after any of these has changed.
 * @param {string[]} choices
 * @param {() => void} draw
 */
export function watch(choices, draw) {
  watchers.push([choices, draw]);
  draw();
}

let addressTimer = 0;

/** @param {"pushState" | "replaceState"} method */
function writeAddress(method) {
  const changed = Object.entries(state).filter(([key, value]) => value !== OPENING[key]);
  // In a notebook's frame there is no address to keep.
  if (location.protocol !== "about:") history[method](null, "", `#${new URLSearchParams(changed)}`);
}

/**
 * @param {Record<string, string>} changes
 * @param {boolean} [isStep] Whether Back undoes it, if that is not as `STEPS` says.
 */
export function choose(changes, isStep) {
  const changed = Object.keys(changes).flatMap((key) => (changes[key] === state[key] ? [] : [key.split(".")[0]]));
  const pushes = changed.length > 0 && (isStep ?? changed.some((key) => STEPS.includes(key)));
  if (pushes) writeAddress("replaceState");
  Object.assign(state, changes);
  if (pushes) writeAddress("pushState");
  for (const [choices, draw] of watchers) if (choices.some((key) => changed.includes(key))) draw();
  // Browsers refuse an address that changes as fast as a key repeats.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(writeAddress, 100, "replaceState");
}

export function readAddress() {
  const given = [...new URLSearchParams(location.hash.slice(1))].filter(([key]) => Object.hasOwn(OPENING, key));
  choose({ ...OPENING, ...Object.fromEntries(given) }, false);
}

/**
 * Selects a row, or its name's row in the flat view, and leaves the view as it is.
 * @param {string} table
 * @param {number} place
 */
export function select(table, place) {
  const { name, domain, kind } = page.tables[table].rows[place];
  const isSame = (/** @type {Row} */ row) => row.name === name && row.domain === domain && row.kind === kind;
  const flat = table === "tree" && currentView().table === "flat" ? page.tables.flat.rows.findIndex(isSame) : -1;
  choose({ row: flat < 0 ? `${table}.${place}` : `flat.${flat}` });
}

/**
 * Follows a link to a row: selects it in a view that has it, without a filter that would hide it.
 * @param {string} table
 * @param {number} place
 */
export function goTo(table, place) {
  const view = [currentView(), ...page.views].find((view) => view.table === table && view.shape !== "callers") ?? currentView();
  choose({ row: `${table}.${place}`, view: view.id, filter: matcher(state.filter)(page.tables[table].rows[place]) ? state.filter : "" }, true);
  byId("rows").scrollIntoView({ block: "nearest" });
  byId("grid").focus({ preventScroll: true });
}
