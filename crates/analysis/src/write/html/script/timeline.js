// The timeline's window and selection, by mouse, touch and keyboard.

import { add, addAxis, addSwatch, byId, clamp, dispatchKey, timeText } from "./dom.js";
import { ACTIVITIES, IDLE, SLICE_PIXELS, belongsTo, drawLanes, firstAfter, floorIn, lanes, lanesHeight, openAt, timeline, topOf } from "./lanes.js";
import { kernelPlaces, page } from "./model.js";
import { choose, select, state, watch } from "./state.js";

/** @typedef {import("./lanes.js").Slice} Slice */

const TIMELINE_HINT = "Drag to pan; pinch, or Ctrl and the wheel, to zoom. Select a slice to see its launches.";
const LEAST_WINDOW_NS = 100;
const runNs = timeline?.regions[0][0][1] ?? 1;
const laneCanvas = /** @type {HTMLCanvasElement} */ (document.getElementById("lanes"));

function currentWindow() {
  const [from, to] = state.window.split("-").map(Number);
  return from < to && to < Infinity ? [from, to] : [0, runNs];
}

/** @returns {Slice | undefined} */
function selectedSlice() {
  const [lane, place] = state.slice.split(".").map(Number);
  return lanes[lane]?.slices[place];
}

/**
 * @param {number} from
 * @param {number} to
 */
function windowText(from, to) {
  const length = Math.round(clamp(to - from, Math.min(LEAST_WINDOW_NS, runNs), runNs));
  const start = Math.round(clamp((from + to - length) / 2, 0, runNs - length));
  return length === runNs ? "" : `${start}-${start + length}`;
}

/**
 * @param {number} factor What the window's length is multiplied by.
 * @param {number} fixed The place across it that stays, from 0 to 1.
 * @param {number} shift In windows.
 */
function moveWindow(factor, fixed, shift = 0) {
  const [from, to] = currentWindow();
  const start = from + (to - from) * (fixed * (1 - factor) + shift);
  choose({ window: windowText(start, start + (to - from) * factor) });
}

/**
 * Shows a span, and the work that was launched in it.
 * @param {number[]} span
 */
function showSpan([from, to]) {
  const launched = lanes.flatMap((lane) => lane.slices.filter(({ launch }) => launch && launch[1] >= from && launch[1] <= to));
  const end = launched.reduce((latest, slice) => Math.max(latest, slice.end), to);
  choose({ window: windowText(from - (to - from) / 20, end + (to - from) / 20) }, true);
}

/** @param {Slice} slice */
function describe(slice) {
  const [name, length, start] = [page.names[slice.name], timeText(slice.end - slice.start), timeText(slice.start, slice.end - slice.start)];
  if (slice.activity === IDLE) return `${name} kept a GPU idle for ${length} from ${start}.`;
  const text = `${name} (${ACTIVITIES[slice.activity][0]}): ${length} from ${start}, on ${slice.lane.title}.`;
  if (!slice.launch) return text;
  const [lane, at] = slice.launch;
  const range = openAt(lanes[lane], at).findLast(({ activity }) => activity === 0);
  return `${text} Launched ${timeText(slice.start - at)} earlier${range ? ` in ${page.names[range.name]}` : ""}, on ${lanes[lane].title}.`;
}

function explainTimeline() {
  const selected = selectedSlice();
  const count = selected && !selected.launch ? lanes.flatMap((lane) => lane.slices.filter((slice) => belongsTo(slice, selected))).length - 1 : 0;
  byId("timeline-readout").textContent = selected ? describe(selected) + (count ? ` Launches that are drawn: ${count}.` : "") : TIMELINE_HINT;
}

function drawTimeline() {
  const [[from, to], ticks] = [currentWindow(), laneCanvas.clientWidth < 600 ? 2 : 5];
  drawLanes(laneCanvas, [from, to], selectedSlice());
  byId("times").replaceChildren();
  addAxis(byId("times"), Array.from({ length: ticks + 1 }, (_, tick) => timeText(from + ((to - from) * tick) / ticks, to - from)));
  const floor = floorIn([from, to]);
  const missing = floor === null ? "" : `Slices of ${timeText(floor)} or less are left out here; each lane's top strip has their share of the time. `;
  byId("timeline-note").textContent = `${missing}${timeline?.note} For all of these ${timeText(to - from)} in Perfetto:`;
  byId("command").textContent = `${page.names[timeline?.command ?? 0]}${state.window ? ` --from ${from}ns --to ${to}ns` : ""}`;
  explainTimeline();
}

/** @param {Slice | undefined} slice */
function selectSlice(slice) {
  choose({ slice: slice?.id ?? "" });
  const kernel = slice && slice.activity !== IDLE && slice.place === null ? kernelPlaces.get(slice.name) : undefined;
  if (kernel !== undefined) select("kernels", kernel);
  else if (slice && slice.place !== null) select("tree", slice.place);
}

/**
 * The slice of a row that is nearest to a time.
 * @param {Slice[]} row
 * @param {number} ns
 */
function nearest(row, ns) {
  const next = firstAfter(row, ns);
  return !row[next] || (next > 0 && ns - row[next - 1].end < row[next].start - ns) ? row[next - 1] : row[next];
}

/** @param {MouseEvent} event */
function sliceAt({ clientX, clientY }) {
  const [{ left, top, width }, [from, to]] = [laneCanvas.getBoundingClientRect(), currentWindow()];
  const lane = lanes.findLast((lane) => lane.top <= clientY - top);
  const [row, ns] = [lane?.rows[Math.floor((clientY - top - lane.rowsTop) / SLICE_PIXELS)], from + ((to - from) * (clientX - left)) / width];
  const slice = row && nearest(row, ns);
  return slice && Math.max(slice.start - ns, ns - slice.end) < (6 * (to - from)) / width ? slice : undefined;
}

/** @param {KeyboardEvent} event */
function moveAmongSlices(event) {
  const [selected, [from, to], rows] = [selectedSlice(), currentWindow(), lanes.flatMap((lane) => lane.rows)];
  const row = selected ? selected.lane.rows[selected.row] : [];
  const middle = selected ? clamp((selected.start + selected.end) / 2, from, to) : (from + to) / 2;
  const go = (/** @type {Slice | undefined} */ slice) => {
    if (!slice) return;
    if (slice.end < from || slice.start > to) choose({ window: windowText(slice.start - (to - from) / 2, slice.start + (to - from) / 2) });
    selectSlice(slice);
    byId("spot").style.top = `${topOf(slice)}px`;
    byId("spot").scrollIntoView({ block: "nearest" });
  };
  const up = (/** @type {number} */ by) => () => go(nearest(rows[selected ? rows.indexOf(row) + by : 0] ?? [], middle));
  const along = (/** @type {number} */ by) => (event.shiftKey ? () => moveWindow(1, 0, by / 4) : selected ? () => go(row[row.indexOf(selected) + by]) : up(0));
  const zoom = (/** @type {number} */ factor) => () => moveWindow(factor, (middle - from) / (to - from));
  dispatchKey(event, {
    ArrowLeft: along(-1),
    ArrowRight: along(1),
    ArrowUp: up(-1),
    ArrowDown: up(1),
    "+": zoom(0.5),
    "=": zoom(0.5),
    "-": zoom(2),
    Enter: () => selected && showSpan([selected.start, selected.end]),
    Escape: () => choose({ window: "", slice: "" }, true),
  });
}

function followPointers() {
  /** Where each finger or the mouse is across the lanes, from 0 to 1. */
  const pointers = new Map();
  const across = (/** @type {MouseEvent} */ event) => (event.clientX - laneCanvas.getBoundingClientRect().left) / laneCanvas.clientWidth;
  let dragged = 0;
  laneCanvas.addEventListener("pointerdown", (event) => {
    dragged = pointers.set(event.pointerId, across(event)).size > 1 ? 1 : 0;
    laneCanvas.setPointerCapture(event.pointerId);
  });
  laneCanvas.addEventListener("pointermove", (event) => {
    const [before, now] = [pointers.get(event.pointerId), across(event)];
    if (before === undefined) {
      const slice = sliceAt(event);
      return slice ? (byId("timeline-readout").textContent = describe(slice)) : explainTimeline();
    }
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    pointers.set(event.pointerId, now);
    dragged += Math.abs(now - before);
    if (other === undefined) moveWindow(1, 0, before - now);
    else moveWindow(Math.max(0.02, Math.abs(before - other)) / Math.max(0.02, Math.abs(now - other)), other);
  });
  for (const name of /** @type {const} */ (["pointerup", "pointercancel"])) laneCanvas.addEventListener(name, (event) => pointers.delete(event.pointerId));
  laneCanvas.addEventListener("click", (event) => dragged * laneCanvas.clientWidth < 8 && selectSlice(sliceAt(event)));
  laneCanvas.addEventListener("dblclick", (event) => {
    const slice = sliceAt(event);
    if (slice) showSpan([slice.start, slice.end]);
  });
  laneCanvas.addEventListener("wheel", (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    // The plain wheel scrolls the page.
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    moveWindow(zooms ? 2 ** clamp(event.deltaY / 100, -1, 1) : 1, across(event), zooms ? 0 : event.deltaX / laneCanvas.clientWidth);
  });
}

/** Goes to where a gap is easiest to see: the typical call, or else the longest gap. */
export function showEvidence() {
  const gaps = lanes.flatMap((lane) => lane.slices.filter(({ activity }) => activity === IDLE));
  const [typical] = timeline?.repeating?.[1] ?? [];
  const within = gaps.filter(({ start, end }) => typical && end > typical[0] && start < typical[1]);
  const gap = (within.length ? within : gaps).sort((a, b) => a.end - a.start - b.end + b.start).at(-1);
  if (typical && (within.length || !gap)) showSpan(typical);
  else if (gap) showSpan([2 * gap.start - gap.end, 2 * gap.end - gap.start]);
  selectSlice(gap);
}

export function startTimeline() {
  const reason = typeof page.timeline === "number" && page.names[page.timeline];
  if (reason) add(byId("notes"), "li", {}, `There is no timeline: ${reason}`);
  byId("timeline").hidden = lanes.length === 0;
  if (!timeline || byId("timeline").hidden) return;
  const addButton = (/** @type {string} */ text, /** @type {() => void} */ act, label = text) =>
    add(byId("windows"), "button", { "aria-label": label }, text).addEventListener("click", act);
  addButton("Whole run", () => choose({ window: "" }, true));
  const [name, spans] = timeline.repeating ?? [0, []];
  spans.forEach((span, place) => addButton(`${place ? "Slowest" : "Typical"} ${page.names[name].slice(0, 30)}: ${timeText(span[1] - span[0])}`, () => showSpan(span)));
  addButton("+", () => moveWindow(0.5, 0.5), "Zoom in");
  addButton("−", () => moveWindow(2, 0.5), "Zoom out");
  ACTIVITIES.forEach(([text, colour], activity) => {
    if (timeline?.kinds.some((kind) => kind[1] === activity) || lanes.some((lane) => lane.strips[activity])) addSwatch(byId("legend"), colour, text);
  });
  laneCanvas.style.height = `${lanesHeight}px`;
  laneCanvas.addEventListener("keydown", moveAmongSlices);
  followPointers();
  addEventListener("resize", drawTimeline);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawTimeline);
  watch(["window", "slice"], drawTimeline);
}
