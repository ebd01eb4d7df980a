// Opening a page in Chromium, or with BROWSER=firefox in Firefox, and what every page has to pass.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const cache = new URL("../../.cache/", import.meta.url);
const { chromium, firefox } = createRequire(new URL("viewers/node/", cache))("playwright-core");
const command = (name) => execSync(`command -v ${name}`).toString().trim();

/** Playwright would otherwise send commands that a Firefox without its patches lacks. */
const UNEMULATED = { colorScheme: null, reducedMotion: null, forcedColors: null, contrast: null };

export const isFirefox = process.env.BROWSER === "firefox";
export const browser = isFirefox
  ? await firefox.launch({ channel: "moz-firefox", executablePath: command("firefox-esr") })
  : await chromium.launch({ executablePath: command("chromium"), chromiumSandbox: process.getuid() !== 0 });

/** Gives the page to `use`, and fails on any message, dialog or request. */
export async function visit(file, use, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, ...(isFirefox ? UNEMULATED : { offline: true }), ...options });
  page.setDefaultTimeout(Number(process.env.PATIENCE ?? 60_000));
  const [address, complaints] = [pathToFileURL(file).href, []];
  page.on("console", (message) => complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.stack));
  page.on("dialog", (dialog) => complaints.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => !request.url().startsWith(address) && complaints.push(request.url()));
  await page.goto(address);
  try {
    await use(page);
  } finally {
    assert.deepEqual(complaints, [], file);
  }
  assert.equal(await page.locator("script, img, b").count(), 2, "a name became an element");
  await page.close();
}

export async function checkAccessibility(page) {
  await page.evaluate(readFileSync(new URL("axe/node/node_modules/axe-core/axe.min.js", cache), "utf8"));
  const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), [], page.url());
}

export const texts = (page, selector) => page.locator(selector).allTextContents();

/** Each row's class and texts, from scrolling the table to its end. */
export function scrollThrough(page) {
  return page.evaluate(() => {
    const [grid, rows] = [globalThis.document.getElementById("grid"), []];
    for (let top = 0; top < grid.scrollHeight; top += grid.clientHeight) {
      grid.scrollTop = top;
      grid.dispatchEvent(new Event("scroll"));
      for (const row of grid.querySelectorAll("#body > *")) {
        const cells = [...row.children].map((cell) => (cell.querySelector(".name") ?? cell).textContent);
        rows[row.ariaRowIndex - 2] = { kind: row.className, cells };
      }
    }
    return rows;
  });
}

export const click = (page, name) => page.getByRole("button", { name, exact: true }).first().click();

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}
