// The headline, the findings and the short lists. None of it changes.

import { add, addLine, addStack, addSwatch, byId } from "./dom.js";
import { ACTIVITIES } from "./lanes.js";
import { cellOf, nameOf, page, pathOf, textOf, valueOf } from "./model.js";
import { goTo, rowAt, viewNamed } from "./state.js";
import { showEvidence } from "./timeline.js";

/** @param {string} title */
function addList(title) {
  const list = add(byId("tops"), "div");
  add(list, "h2", {}, title);
  return list;
}

/** @param {Page["findings"][0]} finding */
function addFinding([name, evidence]) {
  const item = add(byId("findings"), "li", {}, page.names[name]);
  for (const target of evidence) {
    const found = rowAt(target);
    const text = found ? `${found.id === "tree" ? "Range" : "Kernel"} ${nameOf(found.row).slice(0, 40)}` : target === "heat" ? "Ranks" : "Timeline";
    item.append(" ");
    add(item, "button", { class: "link" }, `${text} ›`).addEventListener("click", () => {
      if (found) return goTo(found.id, found.place);
      if (target === "timeline") showEvidence();
      byId(target).scrollIntoView();
      /** @type {HTMLElement | null} */ (byId(target).querySelector("[tabindex]"))?.focus({ preventScroll: true });
    });
  }
}

/** @param {Device} device */
function addBudget({ name, busy: [busy, span, share], parts, reason }) {
  const budget = add(byId("budgets"), "div", { class: "budget" });
  add(budget, "h2", {}, page.names[name]);
  add(budget, "p", { class: "busy" }, `Busy for ${textOf(busy)} of ${textOf(span)}${share ? `, ${textOf(share)}` : ""}`);
  if (!parts) return add(budget, "p", { class: "hint" }, `It has no budget: ${page.names[reason]}`);
  const colours = [2, 3, 4, 5, 1].map((activity) => ACTIVITIES[activity][1]);
  addStack(budget, parts.map((cell) => (100 * Number(valueOf(cell))) / Number(valueOf(span))), colours);
  ["compute", "exposed communication", "exposed copies", "idle for the host", "idle otherwise"].forEach((text, place) => {
    if (valueOf(parts[place])) addSwatch(budget, colours[place], `${text} ${textOf(parts[place])}`);
  });
}

export function drawSummary() {
  if (page.title) document.title = byId("title").textContent = page.names[page.title];
  for (const [label, cell] of page.figures) {
    const figure = add(byId("figures"), "div");
    add(figure, "dt", {}, label);
    add(figure, "dd", {}, textOf(cell));
  }
  page.findings.forEach(addFinding);
  page.devices.forEach(addBudget);
  byId("budgets").hidden = page.devices.length === 0;
  for (const name of page.warnings) add(byId("warnings"), "li", {}, page.names[name]);
  for (const name of page.notes) add(byId("notes"), "li", {}, page.names[name]);

  for (const { title, view, columns, rows } of page.tops.filter((top) => top.rows.length)) {
    const [list, id] = [addList(title), viewNamed(view)?.table ?? view];
    const table = page.tables[id];
    const sizes = rows.map((place) => Math.abs(valueOf(cellOf(table, table.rows[place], columns[0])) ?? 0));
    for (const [index, place] of rows.entries()) {
      const cells = columns.map((name) => cellOf(table, table.rows[place], name));
      addLine(list, [pathOf(table, place), ...cells.map(textOf)], columns[0] === "gpu_difference" ? (100 * sizes[index]) / Math.max(1, ...sizes) : Math.abs(valueOf(cells[1]) ?? 0), () => goTo(id, place));
    }
  }
}
