// The headline, the findings and the short lists. None of it changes.

import { add, addLine, byId } from "./dom.js";
import { cellOf, page, pathOf, textOf, valueOf } from "./model.js";
import { choose, goTo, viewNamed } from "./state.js";

/** @param {string} title */
function addList(title) {
  const list = add(byId("tops"), "div");
  add(list, "h2", {}, title);
  return list;
}

export function drawSummary() {
  if (page.title) document.title = byId("title").textContent = page.names[page.title];
  for (const [label, cell] of page.figures) {
    const figure = add(byId("figures"), "div");
    add(figure, "dt", {}, label);
    add(figure, "dd", {}, textOf(cell));
  }
  for (const name of page.findings) add(byId("findings"), "p", {}, page.names[name]);
  for (const name of page.warnings) add(byId("warnings"), "li", {}, page.names[name]);
  for (const name of page.notes) add(byId("notes"), "li", {}, page.names[name]);

  for (const { title, view, columns, rows } of page.tops.filter((top) => top.rows.length)) {
    const [list, id] = [addList(title), viewNamed(view)?.table ?? view];
    const table = page.tables[id];
    for (const place of rows) {
      const cells = columns.map((name) => cellOf(table, table.rows[place], name));
      addLine(list, [pathOf(table, place), ...cells.map(textOf)], Math.abs(valueOf(cells[1]) ?? 0), () => {
        choose({ filter: "" });
        goTo(id, place);
        byId("grid").focus();
      });
    }
  }
  if (page.devices.length) {
    const list = addList("Busy, from first work to last");
    for (const [name, busy, span, share] of page.devices) {
      addLine(list, [page.names[name], `${textOf(busy)} of ${textOf(span)}`, textOf(share)], valueOf(share) ?? 0);
    }
  }
}
