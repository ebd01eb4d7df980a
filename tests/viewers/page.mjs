// node page.mjs PAGE DIFF_PAGE NAME...
// Uses the pages of `tests/suite/viewers/page.rs` as a reader would. Each NAME is a range's and a kernel's.

import assert from "node:assert/strict";
import { browser, checkAccessibility, click, press, scrollThrough, texts, visit } from "./browser.mjs";

const [file, diff, ...hostile] = process.argv.slice(2);
const names = async (page) => (await scrollThrough(page)).map(({ cells }) => cells[0]);
const focused = (page) => page.evaluate(() => globalThis.document.activeElement.id || globalThis.document.activeElement.textContent);
const sortBy = (page, name) => page.locator(`#headings [data-key="${name}"]`).click();

async function checkHostileNames(page, views) {
  for (const view of views) {
    await page.locator("#views").getByRole("button", { name: view }).click();
    const shown = await names(page);
    for (const name of hostile) {
      assert.ok(shown.some((text) => text.includes(name)), `${view}: ${shown}`);
      await page.getByLabel("Filter").fill(name);
      await page.locator("#body .name").last().click();
      assert.ok((await texts(page, "#details h2"))[0].includes(name));
      assert.equal(await page.locator("script, img, b").count(), 2);
    }
    await page.getByLabel("Filter").fill("");
  }
}

await visit(file, async (page) => {
  await checkHostileNames(page, ["Tree", "Flat", "Kernels", "Slowest calls"]);

  // Sorting, and one filter for the views and the graph.
  await click(page, "Flat");
  await sortBy(page, "calls");
  assert.equal((await names(page))[0], "spmv");
  await page.getByLabel("Filter").fill("SPMV");
  assert.deepEqual(await names(page), ["spmv", "nnz = 0", "nnz = 1"]);
  await click(page, "Tree");
  assert.deepEqual((await names(page)).filter((name) => !name.startsWith("nnz")), ["solve", "setup", "spmv", "spmv"]);
  assert.ok((await page.locator("#flame .match").count()) > 0);

  // Details and callers, which a reload keeps.
  await page.locator("#body .name").getByText("spmv").last().click();
  const details = await page.locator("#details").innerText();
  for (const part of ["page.rs:", "median", "Its slowest calls", "nnz = ", "rank 3", "gemm", "sampled"]) {
    assert.ok(details.includes(part) || (part === "sampled" && details.includes("unavailable")), `${part} in ${details}`);
  }
  await page.locator("#details .plot").focus();
  assert.match(await page.locator("#details").innerText(), /Calls from .* to .*: [1-9]/);
  await click(page, "Show its callers");
  await page.getByLabel("Filter").fill("solve");
  assert.deepEqual(await names(page), ["solve / setup", "solve"]);
  await page.waitForURL(/filter=solve/);
  await page.reload();
  assert.deepEqual(await names(page), ["solve / setup", "solve"]);
  assert.deepEqual([await page.getByLabel("Filter").inputValue(), await texts(page, "#details h2")], ["solve", ["spmv"]]);
  await checkAccessibility(page);

  // The keyboard alone, whose focus outlives folding and zooming.
  await page.goto(page.url().replace(/#.*/, "#view=tree&row=nothing.9&zoom=x&sort.tree=?&window=9-x&slice=7"));
  assert.ok((await names(page)).includes("converged (mark)"));
  await page.locator("#grid").focus();
  await press(page, "Home", "ArrowLeft");
  assert.deepEqual([await names(page), await focused(page)], [["solve", "(outside any range)"], "grid"]);
  await press(page, "ArrowRight", "ArrowDown");
  assert.deepEqual(await texts(page, "#details h2"), await texts(page, "#body [aria-selected=true] .name"));
  await page.locator("#trail button").focus();
  await press(page, "Tab", "ArrowDown", "Enter");
  assert.deepEqual(await texts(page, "#trail button"), ["all", "solve"]);
  assert.match(await focused(page), /^solve /);
  await press(page, "Escape");
  assert.deepEqual(await texts(page, "#trail button"), ["all"]);
  assert.match(await focused(page), /^solve /);
  assert.ok((await texts(page, "#flame button")).every(Boolean));
  await page.getByLabel("by", { exact: true }).selectOption("cpu:time");
  assert.match((await texts(page, "#flame button"))[0], /^all +\d/);

  // A blank cell says why, also without a pointer, and a warning names no path.
  await page.getByLabel("Filter").fill("converged");
  await page.locator("#body .mark .name").click();
  assert.match(await page.locator("#body .mark > *").nth(2).getAttribute("title"), /^"total" is blank: a mark is an instant/);
  assert.match(await page.locator("#details").innerText(), /Blank in "total", "self".*: a mark is an instant/);
  assert.deepEqual((await texts(page, "#warnings li")).filter((text) => /ranks?\b|\w\/\w/.test(text)), ["missing ranks in run 1 of 2: 2; missing ranks in run 2 of 2: 2"]);

  // Charts say what they show.
  const [levels, times] = [await texts(page, "#charts .chart > .axis:first-child span"), await texts(page, "#charts .chart > .axis:last-child span")];
  assert.ok(new Set(levels).size === 3 && times.length === 3 && times.every((text) => /^[\d.]+ .?s$/.test(text)), `${levels} ${times}`);
  await page.locator("#heat .plot").focus();
  await press(page, "ArrowRight", "ArrowRight");
  assert.deepEqual(await texts(page, "#heat p.hint"), ["solve, rank 2: no call ended"]);
  await page.locator("#heat .strip i").nth(3).hover();
  assert.match((await texts(page, "#heat p.hint"))[0], /^solve, rank 3: .*s, \d\.\d\d× the median of /);
  await page.locator("#charts .plot").hover();
  assert.match((await texts(page, "#charts p"))[0], / at \d.*s: /);

  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 375, height: 700 });
  await checkAccessibility(page);
  assert.equal(await page.evaluate(() => globalThis.document.documentElement.scrollWidth), 375);
});

await visit(diff, async (page) => {
  await checkHostileNames(page, ["Changes", "Tree"]);
  const headings = await texts(page, "#headings button");
  assert.ok(headings.includes("spread before") && headings.includes("spread after"), `${headings}`);
  assert.deepEqual(headings.slice(1).slice(0, 3), ["GPU difference", "host change", "calls"]);
  assert.ok((await texts(page, "#warnings li")).every((text) => !/\w\/\w/.test(text)));
});
await browser.close();
