// node numbers.mjs NAME...
// Checks what NAME.html shows against the JSON of the same command: NAME.json, and for a report also
// NAME.flat.json, NAME.kernels.json and NAME.slowest.json. Prints how many numbers it compared.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { browser, checkAccessibility, scrollThrough, texts, visit } from "./browser.mjs";

const SCALES = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18 };
let compared = 0;

/** The text has to be the number, rounded to its last digit. */
function checkNumber(text, expected, where) {
  if (Array.isArray(expected)) return assert.equal(text.replace(/(×1)+$/, ""), expected.join("×").replace(/(×1)+$/, ""), where);
  if (typeof expected !== "number") return assert.ok(["", "n/a", String(expected)].includes(text), `${where}: ${text}`);
  const [, digits, decimals, exponent, unit] = /^≥?([-+]?\d+)(?:\.(\d+))?(?:e(-?\d+))?%? ?(\S*)/.exec(text) ?? assert.fail(`${where}: "${text}"`);
  const scale = (SCALES[unit] ?? SCALES[unit.replace(/(B|FLOP)(\/[sB])?$/, "")] ?? 1) / (/(FETCH|WRITE)_SIZE( self)?$/.test(where) ? 1024 : 1) * 10 ** (exponent ?? 0);
  const error = Math.abs(Number(`${digits}.${decimals ?? 0}`) * scale - expected);
  assert.ok(error <= 0.501 * scale * 10 ** -(decimals?.length ?? 0), `${where}: ${text} for ${expected}`);
  compared++;
}

const member = (entry, path) => path.split(".").reduce((object, key) => object?.[key], entry);

function expectedIn(entry, { name, json, counter }) {
  if (counter === null) return member(entry, json) ?? (entry.name && member(entry, json.replace("gpu.", "")));
  return entry.counters[counter]?.[name.slice(counter.length + 1) || "total"];
}

async function checkView(page, title, defined, entries, outside) {
  await page.getByRole("button", { name: title, exact: true }).click();
  await page.evaluate(() => {
    for (let box; (box = globalThis.document.querySelector("#columns input:not(:checked)")); ) box.click();
  });
  const names = await page.locator("#headings button").evaluateAll((buttons) => buttons.map((button) => button.dataset.key));
  const columns = names.slice(1).map((name) => defined.find((column) => column.name === name));
  assert.equal(columns.length, defined.length, title);
  const rows = (await scrollThrough(page)).filter(({ kind }) => kind !== "mark");
  // The JSON has a split range's parts, and not their whole.
  const listed = rows.filter((row, place) => row.kind === "part" || rows[place + 1]?.kind !== "part");
  const all = listed.at(-1)?.kind === "outside" ? [...entries, outside] : entries;
  assert.equal(listed.length, all.length, title);
  listed.forEach(({ kind, cells: [name, ...cells] }, place) => {
    const entry = all[place];
    if (entry.path && kind !== "part" && !entry.status) assert.ok(name.endsWith(entry.path.at(-1)), name);
    columns.forEach((column, index) => {
      // What no call measured is blank, and so is a spread of one run.
      const isExcused = cells[index] === "" && (entry.calls === 0 || column.name.endsWith("spread") || !entry.path);
      if ((column.json || column.counter) && !isExcused && !/fields| reason$/.test(column.name)) {
        const expected = expectedIn(entry, column);
        checkNumber(cells[index], column.name === "roof_share" && expected ? 100 * expected : expected, `${page.url()} ${title} ${name} ${column.name}`);
      }
    });
  });
}

async function checkSummary(page, { whole, gpus }, measures) {
  const [labels, figures] = [await texts(page, "#figures dt"), await texts(page, "#figures dd")];
  const figure = (label) => figures[labels.indexOf(label)] ?? "";
  checkNumber(figure("elapsed"), whole.elapsed_ns, "elapsed");
  checkNumber(figure("on the GPU"), whole.gpu_ns, "GPU");
  checkNumber(figure("in ranges") || "0", whole.total_ns, "host");
  assert.equal(await page.locator(".budget").count(), gpus.length);
  const PARTS = { compute: "compute_ns", "exposed communication": "exposed_communication_ns", "exposed copies": "exposed_copy_ns", "idle for the host": "idle_host_ns", "idle otherwise": "idle_queued_ns" };
  for (const [place, gpu] of gpus.entries()) {
    const budget = page.locator(".budget").nth(place);
    const [, busy, span] = /^Busy for (.*) of ([^,]*)/.exec((await texts(budget, ".busy"))[0]);
    checkNumber(busy, gpu.busy_ns, "busy");
    checkNumber(span, gpu.span_ns, "span");
    const parts = await texts(budget, ".swatch");
    for (const [label, key] of Object.entries(PARTS)) checkNumber(parts.find((text) => text.startsWith(label))?.slice(label.length + 1) ?? "", gpu[key] || null, label);
  }
  for (const [name, label] of [["host time", "in ranges"], ["GPU time", "on the GPU"]].filter(([name]) => measures.includes(name))) {
    await page.getByLabel("by", { exact: true }).selectOption(name);
    assert.equal((await texts(page, "#flame button"))[0], `all  ${figure(label)}`);
    const widths = await page.locator("#flame button[style*='top:24px']").evaluateAll((boxes) => boxes.map((box) => parseFloat(box.style.width)));
    assert.ok(Math.abs(widths.reduce((a, b) => a + b, 0) - 100) < 0.1 || figure(label) === "0 ns", `${name} has a gap: ${widths}`);
  }
}

for (const name of process.argv.slice(2)) {
  const json = (view) => JSON.parse(readFileSync(`${name}${view}.json`, "utf8"));
  await visit(`${name}.html`, async (page) => {
    await checkAccessibility(page);
    const { tables, views, measures } = JSON.parse(await page.locator("#data").textContent());
    const report = json("");
    const isReport = !("failures" in report);
    if (isReport) await checkSummary(page, report, measures.map((measure) => measure.name));
    for (const { id, title, table } of views.filter(({ id }) => id !== "callers" && (isReport || id === "changes"))) {
      const own = ["tree", "runtime_calls", "gpus", "memory", "collectives"].includes(table) ? report : json(`.${id}`);
      await checkView(page, title, tables[table].columns, own[id] ?? own.ranges, own.outside);
    }
  });
}
await browser.close();
console.log(compared);
