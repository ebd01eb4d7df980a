// node page.mjs PLAYWRIGHT_FOLDER PAGE [PICTURE]
// Uses the page in Chromium as a reader would, and prints what was seen.

import { execSync } from "node:child_process";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [folder, file, picture] = process.argv.slice(2);
const { chromium } = createRequire(`${folder}/`)("playwright-core");
const browser = await chromium.launch({
  executablePath: execSync("command -v chromium").toString().trim(),
  chromiumSandbox: process.getuid() !== 0,
});
const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, offline: true });
const [address, complaints] = [pathToFileURL(file).href, []];
page.on("console", (message) => complaints.push(message.text()));
page.on("pageerror", (error) => complaints.push(error.message));
page.on("dialog", (dialog) => complaints.push(dialog.message()) && dialog.dismiss());
page.on("request", (request) => request.url() !== address && complaints.push(request.url()));
await page.goto(address);
if (picture) await page.screenshot({ path: picture, fullPage: true });

const texts = (selector) => page.locator(selector).allTextContents();
const count = (selector) => page.locator(selector).count();
const seen = {
  names: await texts("#tree .name"),
  firstRow: await texts("#tree tr:first-child td"),
  flame: await count("#flame button"),
  lines: await count("#charts path"),
  heat: await count("#heat i"),
  missing: await count("#heat i.missing"),
  elements: await count("script, img, b"),
};
await page.getByRole("button", { name: "calls", exact: true }).click();
seen.byCalls = await texts("#tree .name");
await page.locator("#flame button").last().click();
seen.zoomed = await count("#flame button");
await page.getByLabel("Filter").fill("SPMV");
seen.filtered = await texts("#tree .name");
await browser.close();
console.log(JSON.stringify({ ...seen, complaints }));
