// The page inside the frame that a notebook is given: node notebook.mjs CELL.html

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { browser } from "./browser.mjs";

const [page, complaints] = [await browser.newPage({ offline: true }), []];
page.on("console", (message) => complaints.push(message.text()));
page.on("pageerror", (error) => complaints.push(error.stack));
await page.goto(pathToFileURL(process.argv[2]).href);
const frame = page.frameLocator("iframe");
await frame.locator("#body > *", { hasText: "slim" }).click();
await frame.locator("#details", { hasText: "slim" }).waitFor();
assert.deepEqual(complaints, []);
await browser.close();
