// node large.mjs PAGE
// Prints how many rows scrolling reaches, and the milliseconds to the first paint and to the answer to a key and to a zoom.

import { browser, scrollThrough, texts, visit } from "./browser.mjs";

await visit(process.argv[2], async (page) => {
  // What is asked for in a frame's callback runs once that frame has been painted.
  const painted = () => new Promise((done) => globalThis.requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
  const [paint, keys] = [await page.evaluate(painted), []];
  await page.evaluate(() => globalThis.addEventListener("keydown", (event) => (globalThis.pressed = event.timeStamp)));
  await page.getByLabel("Filter").focus();
  for (const key of [..."e 19", ...Array(4).fill("Backspace")]) {
    await page.keyboard.press(key);
    keys.push((await page.evaluate(painted)) - (await page.evaluate(() => globalThis.pressed)));
  }
  const zooms = [];
  await page.locator("#lanes").focus();
  for (const key of ["+", "+", "Shift+ArrowRight", "ArrowRight", "-", "Escape"]) {
    await page.keyboard.press(key);
    zooms.push((await page.evaluate(painted)) - (await page.evaluate(() => globalThis.pressed)));
  }
  const rows = new Set((await scrollThrough(page)).map(({ cells }) => cells[0])).size;
  console.log(JSON.stringify({ rows, paint, key: Math.max(...keys), zoom: Math.max(...zooms), warnings: await texts(page, "#warnings li") }));
});
await browser.close();
