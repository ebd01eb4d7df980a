// The table's headings, and the controls above it.

import { add, byId, dispatchKey, redraw } from "./dom.js";
import { currentTable, shownColumns } from "./listing.js";
import { page, textOf } from "./model.js";
import { choose, currentView, ofView, state, watch } from "./state.js";

function drawHeadings() {
  const [table, view] = [currentTable(), currentView()];
  const heading = view.shape === "callers" ? "caller" : table.rows[0]?.full ? "kernel" : view.id === "runtime_calls" ? "call" : "range";
  const widths = shownColumns().map((place) => {
    const longest = table.rows.reduce((most, row) => Math.max(most, textOf(row.cells[place]).length), 0);
    const words = table.columns[place].heading.split(/ |(?<=:)/).map((word) => Math.min(18, word.length + 1));
    return Math.round(16 + 8.4 * Math.min(50, Math.max(longest, ...words)));
  });
  const first = "min(260px, 50vw)";
  byId("grid").style.setProperty("--columns", [`minmax(${first}, 1fr)`, ...widths.map((width) => `${width}px`)].join(" "));
  byId("grid").style.scrollPaddingLeft = first;
  byId("grid").style.setProperty("--width", `calc(${first} + ${widths.reduce((a, b) => a + b, 0)}px)`);
  redraw(byId("headings"), () => {
    for (const { name, heading: text } of [{ name: "name", heading }, ...shownColumns().map((place) => table.columns[place])]) {
      const direction = state[ofView("sort")] === name ? "ascending" : state[ofView("sort")] === `-${name}` ? "descending" : undefined;
      const button = add(add(byId("headings"), "div", { role: "columnheader", "aria-sort": direction }), "button", { "data-key": name });
      // A counter's name may wrap after its backend's.
      for (const part of text.split(/(?<=:)/)) button.append(part, document.createElement("wbr"));
      const isAscending = direction ? direction === "descending" : name === "name";
      button.addEventListener("click", () => {
        choose({ [ofView("sort")]: isAscending ? name : `-${name}` });
        byId("grid").scrollTop = 0;
      });
    }
  });
}

function drawControls() {
  redraw(byId("views"), () => {
    for (const view of page.views) {
      const button = add(byId("views"), "button", { "aria-pressed": view === currentView(), "data-key": view.id }, view.title);
      button.addEventListener("click", () => choose({ view: view.id, of: view.shape === "callers" ? state.row : "" }));
    }
  });
  redraw(byId("columns"), () => {
    currentTable().columns.forEach(({ name, heading }, place) => {
      const label = add(byId("columns"), "label");
      const box = add(label, "input", { type: "checkbox", checked: shownColumns().includes(place) || undefined, "data-key": name });
      label.append(` ${heading}`);
      const switched = new Set(state[ofView("columns")].split("|").filter(Boolean)).symmetricDifference(new Set([name]));
      box.addEventListener("change", () => choose({ [ofView("columns")]: [...switched].join("|") }));
    });
  });
}

export function startControls() {
  byId("filter").addEventListener("input", () => choose({ filter: byId("filter").value, "folded.filtered": "" }, state.filter === ""));
  const chooser = /** @type {HTMLDetailsElement} */ (document.getElementById("chooser"));
  addEventListener("pointerdown", ({ target }) => (chooser.open &&= chooser.contains(/** @type {Node} */ (target))));
  chooser.addEventListener("keydown", (event) =>
    dispatchKey(event, {
      Escape() {
        chooser.open = false;
        chooser.querySelector("summary")?.focus();
      },
    }),
  );
  watch(["filter"], () => (byId("filter").value = state.filter));
  watch(["view", "columns"], drawControls);
  watch(["view", "columns", "sort"], drawHeadings);
}
