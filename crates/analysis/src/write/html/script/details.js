// Everything that is known of the selected row.

import { drawHistogram } from "./charts.js";
import { add, addLine, byId, redraw } from "./dom.js";
import { cellOf, kernelPlaces, launchedIn, listOf, nameOf, page, pathOf, reasonOf, textOf, valueOf, whyBlank } from "./model.js";
import { choose, currentView, goTo, rowAt, state, viewNamed } from "./state.js";

const MOST_LAUNCHERS = 30;
/** Columns that stand under a heading of their own, by its title. */
const GROUPS = {
  "How its calls vary": /^(min|mean|p\d+|max)_ns$/,
  "Work on the GPU": /^(gpu_.*ns|launches|copies|bytes_copied)$/,
  Threads: /^(threads|thread_.*|slowest_thread)$/,
  Ranks: /^(ranks|rank_.*|slowest_rank)$/,
};
/** Columns that the details give in another way. */
const REPEATED = /^(file|line|source|fields|gpu_complete|(flop|byte)_rate)$/;

/**
 * @param {Table} table
 * @param {Row} row
 * @param {(name: string) => boolean} isWanted
 */
function addNumbers(table, row, isWanted) {
  const [list, reasons] = [add(byId("details"), "dl", { class: "numbers" }), new Set()];
  table.columns.forEach(({ name, heading, counter }, place) => {
    const cell = row.cells[place];
    if (!cell || counter !== null || REPEATED.test(name) || !isWanted(name) || (name === "open" && !valueOf(cell))) return;
    const pair = add(list, "div", { "data-column": name });
    add(pair, "dt", {}, heading);
    add(pair, "dd", {}, textOf(cell));
    if (reasonOf(cell)) reasons.add(reasonOf(cell));
  });
  for (const reason of reasons) addHint(`n/a: ${reason}`);
}

const addHint = (/** @type {string} */ text) => text && add(byId("details"), "p", { class: "hint" }, text);
const addTitle = (/** @type {string} */ text) => add(byId("details"), "h3", {}, text);

/**
 * Lines whose bars are in proportion to their last cells.
 * @param {{name: string, cells: Cell[], open?: () => void}[]} lines
 */
function addBars(lines) {
  const size = (/** @type {Cell[]} */ cells) => valueOf(cells.at(-1)) ?? 0;
  const most = Math.max(1, ...lines.map(({ cells }) => size(cells)));
  for (const { name, cells, open } of lines) {
    const texts = cells.map((cell, place) => textOf(cell) + (place < cells.length - 1 ? "×" : ""));
    addLine(byId("details"), [name, ...texts], (100 * size(cells)) / most, open);
  }
}

/**
 * @param {string} word
 * @param {Spread} spread
 */
function addSpread(word, [count, each]) {
  addBars(each.map(([number, time]) => ({ name: `${word} ${number}`, cells: [time] })));
  if (count > each.length) addHint(`The ${each.length} of ${count} with the most time.`);
}

/**
 * @param {Cell[][]} calls
 * @param {string} title
 */
function addSlowest(calls, title) {
  addTitle(title);
  const table = add(byId("details"), "table");
  const headings = ["duration", "start", "call", "pid", "rank", "thread"];
  const shown = [...headings.keys()].filter((place) => calls.some((call) => call[place]));
  const top = add(table, "tr");
  for (const place of shown) add(top, "th", {}, headings[place]);
  for (const call of calls) {
    const [line, fields] = [add(table, "tr"), textOf(call[headings.length])];
    for (const place of shown) add(line, "td", {}, textOf(call[place]));
    if (fields) add(add(table, "tr"), "td", { colspan: shown.length }, fields);
  }
}

/**
 * @param {Table} table
 * @param {Row} row
 */
function addCounters(table, row) {
  const counters = table.columns.filter(({ name, counter }, place) => name === counter && row.cells[place]);
  if (counters.length) addTitle("Counters");
  for (const { name } of counters) {
    const [total, own, shared, basis, reason] = ["", " self", " shared", " basis", " reason"].map((part) => textOf(cellOf(table, row, name + part)));
    addLine(byId("details"), [name, total], 0);
    const parts = total === "n/a" ? [basis, reason] : [basis, row.kind !== "kernel" && own && `self ${own}`, shared && `shared ${shared}`, reason];
    addHint(parts.filter(Boolean).join("; "));
  }
}

/** @param {Row} kernel */
function addLaunchers(kernel) {
  const tree = page.tables.tree;
  const launchers = tree.rows.flatMap((row, place) => {
    const launched = launchedIn(row, kernel);
    return launched ? [{ place, cells: launched.slice(1, 3) }] : [];
  });
  launchers.sort((a, b) => Number(valueOf(b.cells[1])) - Number(valueOf(a.cells[1])));
  addTitle("Launched by");
  addBars(launchers.slice(0, MOST_LAUNCHERS).map(({ place, cells }) => ({ name: pathOf(tree, place), cells, open: () => goTo("tree", place) })));
  if (launchers.length > MOST_LAUNCHERS) addHint(`The ${MOST_LAUNCHERS} of ${launchers.length} with the most time.`);
}

/**
 * @param {Table} table
 * @param {Row} row
 */
function addGroups(table, row) {
  const value = (/** @type {string} */ name) => valueOf(cellOf(table, row, name)) ?? 0;
  const addGroup = (/** @type {keyof typeof GROUPS} */ title) => {
    addTitle(title);
    addNumbers(table, row, (name) => GROUPS[title].test(name));
  };
  if (value("calls") > 1) addGroup("How its calls vary");
  const pins = /** @type {[string, Cell][]} */ ([50, 90, 99].map((percent) => [percent === 50 ? "median" : `p${percent}`, cellOf(table, row, `p${percent}_ns`)]));
  if (row.histogram) drawHistogram(byId("details"), listOf(row.histogram), pins);
  if (row.slowest) addSlowest(listOf(row.slowest), value("calls") > 1 ? "Its slowest calls" : "Its one call");
  for (const [title, word, spread] of /** @type {const} */ ([["Threads", "thread", row.threads], ["Ranks", "rank", row.ranks]])) {
    if (!spread) continue;
    addGroup(title);
    addSpread(word, spread);
  }
  if (value("gpu_ns") || value("gpu_wait_ns") || row.kernels || row.bound) addGroup("Work on the GPU");
  if (row.bound) addHint(`Lower bounds: ${page.names[row.bound]}`);
  if (row.kernels) addTitle("The longest kernels that it launched");
  const open = (/** @type {Name} */ name) => (kernelPlaces.has(name) ? () => goTo("kernels", kernelPlaces.get(name) ?? 0) : undefined);
  addBars((row.kernels ?? []).map(([name, ...cells]) => ({ name: page.names[name], cells, open: open(name) })));
}

function fillDetails() {
  const selected = rowAt(state.row);
  if (!selected) return addHint("Select a row to see its details.");
  const { table, row } = selected;
  add(byId("details"), "h2", {}, nameOf(row));
  if (row.parent !== undefined) addHint(`in ${pathOf(table, row.parent)}`);
  addHint([page.names[row.domain ?? 0], textOf(cellOf(table, row, "source")), textOf(cellOf(table, row, "fields"))].filter(Boolean).join(" · "));
  const addLink = (/** @type {string} */ text, /** @type {() => void} */ follow) =>
    add(add(byId("details"), "p"), "button", { class: "link", "data-key": "callers" }, text).addEventListener("click", follow);
  const callersOf = (/** @type {string} */ of) => () => choose({ view: "callers", of, filter: "", row: of });
  if (viewNamed("callers") && (!row.kind || row.kind === "kernel" || row.range !== undefined)) addLink("Show its callers", callersOf(state.row));
  if (currentView().shape === "callers" && row.parent !== undefined) addLink(`Further up: the callers of ${nameOf(table.rows[row.parent])}`, callersOf(`${selected.id}.${row.parent}`));
  if (row.range !== undefined) addLink("Show its range", () => goTo("tree", row.range ?? 0));
  const isGrouped = viewNamed("flat") !== undefined && [undefined, "part", "outside"].includes(row.kind);
  addNumbers(table, row, (name) => !isGrouped || Object.values(GROUPS).every((group) => !group.test(name)));
  if (isGrouped) addGroups(table, row);
  addCounters(table, row);
  const blank = table.columns.filter(({ shown }, place) => shown !== null && !textOf(row.cells[place]));
  for (const [reason, columns] of Map.groupBy(blank, (column) => whyBlank(table, row, column))) {
    addHint(`Blank in ${columns.map(({ heading }) => `"${heading}"`).join(", ")}: ${reason}.`);
  }
  if (row.kind === "kernel" && viewNamed("tree")) addLaunchers(row);
  if (row.full && row.full !== row.name) {
    addTitle("Its full name");
    add(byId("details"), "code", {}, page.names[row.full]);
  }
}

export const drawDetails = () => redraw(byId("details"), fillDetails);
