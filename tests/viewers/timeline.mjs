// node timeline.mjs PAGE
// Uses the page of `steps_with_gaps` in `tests/suite/viewers/page.rs`. Prints the command that it gives for the slowest step.

import assert from "node:assert/strict";
import { browser, checkAccessibility, click, isFirefox, press, scrollThrough, texts, visit } from "./browser.mjs";

const text = async (page, selector) => (await texts(page, selector))[0];
const names = async (page) => (await scrollThrough(page)).map(({ cells }) => cells[0]);
const button = (page, name) => page.getByRole("button", { name }).first();
const view = (page) => text(page, "#views [aria-pressed=true]");

async function windowOf(page) {
  const [, from, to] = /--from (\d+)ns --to (\d+)ns/.exec(await text(page, "#command")) ?? [0, 0, Infinity];
  return { from: Number(from), length: to - from };
}

/** The point of the first lane's first row that is this far across. */
async function onKernels(page, across) {
  await page.locator("#lanes").scrollIntoViewIfNeeded();
  const { x, y, width } = await page.locator("#lanes").boundingBox();
  return [x + across * width, y + 28];
}

async function back(page, isDone) {
  await page.evaluate(() => new Promise((done) => {
    globalThis.addEventListener("popstate", done, { once: true });
    globalThis.history.back();
  }).then(() => {}));
  assert.ok(await isDone());
}

await visit(process.argv[2], async (page) => {
  // A finding leads to its evidence, whatever the filter hides.
  assert.match(await text(page, "#findings li"), /^The GPU waited .* for the host/);
  await page.getByLabel("Filter").fill("load");
  await page.locator("#findings").getByRole("button", { name: /^Range matmul/ }).first().click();
  assert.equal(await text(page, "#body [aria-selected=true] .name"), "matmul");

  // The mouse.
  await button(page, /^Typical step: 4.00 ms/).click();
  await button(page, /^Slowest step: 8.00 ms/).click();
  console.log(await text(page, "#command"));
  await page.mouse.click(...(await onKernels(page, 0.85)));
  assert.match(await text(page, "#timeline-readout"), /^rare \(compute\): 1.50 ms from 36.11 ms, on GPU 0, queue 7. Launched 1.00 µs earlier in matmul, on thread 7/);
  assert.equal(await text(page, "#details h2"), "rare");
  const slowest = await windowOf(page);
  await page.mouse.down();
  await page.mouse.move(...(await onKernels(page, 0.35)), { steps: 4 });
  await page.mouse.up();
  assert.ok(Math.abs((await windowOf(page)).from - slowest.from - slowest.length / 2) < slowest.length / 100);
  await back(page, async () => (await windowOf(page)).length < 5e6);

  // The keyboard.
  await page.locator("#lanes").focus();
  await press(page, "Escape", "ArrowRight", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight");
  assert.match(await text(page, "#timeline-readout"), /kept a GPU idle for/);
  await press(page, "ArrowDown", "Enter");
  const step = await windowOf(page);
  assert.match(await text(page, "#timeline-readout"), /^step \(host\).* Launches that are drawn: 1\./);
  await press(page, "+");
  assert.equal((await windowOf(page)).length, step.length / 2);

  // Each view keeps its own order, and a click in the flame graph keeps the view.
  await page.locator('#headings [data-key="name"]').click();
  await click(page, "Flat");
  await page.locator("#flame").getByRole("button", { name: /^load/ }).click();
  assert.deepEqual([await view(page), await text(page, "#body [aria-selected=true] .name"), await page.locator("[aria-sort]").count()], ["Flat", "load", 0]);
  await back(page, async () => (await texts(page, "#trail button")).length === 1);
  await back(page, async () => (await view(page)) === "Tree" && (await page.locator("[aria-sort]").count()) === 1);

  // Folding works under a filter, and outlives a reload.
  await page.getByLabel("Filter").fill("load");
  await page.locator("#body .toggle").first().click();
  await page.waitForFunction(() => globalThis.location.hash.includes("folded"));
  await page.reload();
  assert.deepEqual(await names(page), ["step"]);

  // A slow call has its range's domain and callers, and a kernel has its own.
  await page.getByLabel("Filter").fill("pytorch");
  await click(page, "Slowest calls");
  await page.locator("#body .name").getByText("load").first().click();
  await click(page, "Show its callers");
  assert.deepEqual(await names(page), ["step"]);
  await click(page, "Kernels");
  await page.locator("#body .name").first().click();
  await click(page, "Callers");
  assert.deepEqual(await names(page), ["step / matmul"]);
  await page.locator("#body .name").click();
  await button(page, /^Further up/).click();
  assert.deepEqual(await names(page), ["(no caller)"]);
  await checkAccessibility(page);
});

await visit(process.argv[2], async (page) => {
  const tap = (x, y) => (isFirefox ? page.mouse.click(x, y) : page.touchscreen.tap(x, y));
  assert.ok((await page.evaluate(() => globalThis.document.documentElement.scrollWidth)) <= 400);
  await button(page, /^Slowest step/).click();
  await tap(...(await onKernels(page, 0.85)));
  assert.match(await text(page, "#timeline-readout"), /^rare/);
  if (!isFirefox) {
    const [before, session, [x, y]] = [await windowOf(page), await page.context().newCDPSession(page), await onKernels(page, 0.5)];
    for (const [type, apart] of [["touchStart", 30], ["touchMove", 60], ["touchMove", 90], ["touchEnd", 0]]) {
      await session.send("Input.dispatchTouchEvent", { type, touchPoints: apart ? [-apart, apart].map((by, id) => ({ x: x + by, y, id })) : [] });
    }
    await page.evaluate(() => new Promise((done) => globalThis.requestAnimationFrame(done)));
    assert.ok(Math.abs(before.length / (await windowOf(page)).length - 3) < 0.2);
  }

  await page.locator("#body .name").getByText("load", { exact: true }).click();
  await page.locator("#details .plot").scrollIntoViewIfNeeded();
  const plot = await page.locator("#details .plot").boundingBox();
  await tap(plot.x + plot.width - 2, plot.y + 30);
  assert.match(await page.locator("#details").innerText(), /Calls from .* to 6\.\d\d ms: 1/);

  // What tells two long names apart is in sight.
  const blocks = page.locator("#body .name").filter({ hasText: "FSDP::" });
  const inSight = await blocks.evaluateAll((names) => names.map((name) => {
    const piece = [...name.children].find((piece) => /blocks\.\d/.test(piece.textContent));
    const [letter, at] = [globalThis.document.createRange(), piece.textContent.search(/\d/)];
    letter.setStart(piece.firstChild, at);
    letter.setEnd(piece.firstChild, at + 1);
    const [own, room] = [letter, piece].map((box) => box.getBoundingClientRect());
    return own.left >= room.left && own.right <= Math.min(room.right, name.getBoundingClientRect().right);
  }));
  assert.deepEqual(inSight, [true, true]);

  await page.locator("#chooser summary").click();
  const menu = await page.locator("#columns").boundingBox();
  assert.ok(menu.x >= 0 && menu.x + menu.width <= 400);
  await press(page, "Escape");
  assert.equal(await page.locator("#columns").isVisible(), false);

  // A heading that gets the focus comes out from behind the names.
  await page.locator("#headings button").last().focus();
  await press(page, ...Array(4).fill("Shift+Tab"));
  const [heading, first] = [await page.locator("#headings :focus").boundingBox(), await page.locator("#headings > *").first().boundingBox()];
  assert.ok(heading.x >= first.x + first.width - 1, `${heading.x}`);
}, { viewport: { width: 400, height: 700 }, ...(!isFirefox && { hasTouch: true }) });
await browser.close();
