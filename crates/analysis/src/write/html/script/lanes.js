// The timeline's lanes and slices, and drawing a window of them.

import { clamp } from "./dom.js";
import { page } from "./model.js";

/**
 * `launch` is the lane that launched it, and when.
 * @typedef {{id: string, lane: Lane, row: number, start: number, end: number, name: Name, activity: number,
 *   place: number | null, launch?: [number, number]}} Slice
 * @typedef {{title: string, strips: string[], top: number, rowsTop: number, rows: Slice[][], slices: Slice[]}} Lane
 */

/** In the order of `Activity` in `lanes.rs`. */
export const ACTIVITIES = [
  ["host", "#8fd6c8"],
  ["waiting", "#c9ced8"],
  ["compute", "#7fb0f7"],
  ["communication", "#d3a2f2"],
  ["copy", "#f7c464"],
  ["GPU idle", "#f7978a"],
  ["runtime call", "#d9e6a0"],
];
export const IDLE = 5;
export const SLICE_PIXELS = 17;
const TITLE_PIXELS = 20;
/** With more launches in sight, only the selected slice's are tied to their work. */
const MOST_TIES = 120;

export const timeline = typeof page.timeline === "object" ? page.timeline : undefined;
/** Whether the whole run has too many slices to hold them all. */
const hasStrips = timeline?.regions[0][1] !== null;
export let lanesHeight = 0;

/** @type {Lane[]} */
export const lanes = (timeline?.lanes ?? []).map(({ title, strips, slices: numbers }, number) => {
  /** @type {Lane} */
  const lane = { title, strips, top: lanesHeight, rowsTop: lanesHeight + TITLE_PIXELS + (hasStrips ? SLICE_PIXELS + 2 : 0), rows: [], slices: [] };
  for (let at = 0, start = 0; at < numbers.length; at += 6) {
    const [ns, [name, activity, place], row, from, more] = [numbers[at + 1], timeline?.kinds[numbers[at + 2]] ?? [0, 0, null], numbers[at + 3], numbers[at + 4], numbers[at + 5]];
    start += numbers[at];
    /** @type {Slice} */
    const slice = { id: `${number}.${at / 6}`, lane, row, start, end: start + ns, name, activity, place, launch: from ? [from - 1, start - more] : undefined };
    lane.slices.push(slice);
    (lane.rows[row] ??= []).push(slice);
  }
  lanesHeight = lane.rowsTop + lane.rows.length * SLICE_PIXELS + 4;
  return lane;
});

/** @param {Slice} slice */
export const topOf = (slice) => slice.lane.rowsTop + slice.row * SLICE_PIXELS;

/**
 * The place of the first slice of a row that ends at this time or later.
 * @param {Slice[]} row
 * @param {number} ns
 */
export function firstAfter(row, ns) {
  let [low, high] = [0, row.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = row[middle].end < ns ? [middle + 1, high] : [low, middle];
  }
  return low;
}

/**
 * The slices of a lane that are open at a time, the outermost first.
 * @param {Lane} lane
 * @param {number} ns
 */
export const openAt = (lane, ns) => lane.rows.map((row) => row[firstAfter(row, ns)]).filter((slice) => slice?.start <= ns);

/**
 * Whether a slice is the other one, or was launched in it.
 * @param {Slice} slice
 * @param {Slice} other
 */
export const belongsTo = (slice, other) =>
  slice === other || (slice.launch !== undefined && lanes[slice.launch[0]] === other.lane && slice.launch[1] >= other.start && slice.launch[1] <= other.end);

/**
 * The length up to which slices are missing in a window. Null if it has them all.
 * @param {number[]} window
 */
export function floorIn([from, to]) {
  const floors = (timeline?.regions ?? []).filter(([[start, end]], place) => place === 0 || (start <= from && to <= end)).map(([, floor]) => floor);
  return floors.includes(null) ? null : Math.min(...floors.map(Number));
}

/**
 * Each step's activities stand on one another, as high as their shares.
 * @param {CanvasRenderingContext2D} pen
 * @param {Lane} lane
 * @param {(ns: number) => number} x
 */
function drawStrip(pen, lane, x) {
  const steps = Math.max(...lane.strips.map((strip) => strip.length));
  const edge = (/** @type {number} */ step) => Math.round(x((step * Number(timeline?.regions[0][0][1])) / steps));
  for (let step = 0; step < steps; step++) {
    const [left, right] = [edge(step), edge(step + 1)];
    let room = left < right && right > 0 && left < pen.canvas.width ? SLICE_PIXELS : 0;
    lane.strips.forEach((strip, activity) => {
      const height = Math.min(room, (SLICE_PIXELS * (strip.charCodeAt(step) - 97)) / 20 || 0);
      if (height === 0) return;
      room -= height;
      pen.fillStyle = ACTIVITIES[activity][1];
      pen.fillRect(left, lane.top + TITLE_PIXELS + room, right - left, height);
    });
  }
}

/**
 * A slice that is narrower than a pixel tints it in proportion, so that a lane never looks busier than it was.
 * @param {CanvasRenderingContext2D} pen
 * @param {Slice[]} slices
 * @param {(ns: number) => number} x
 */
function drawRow(pen, slices, x) {
  let [pixel, share, colour] = [0, 0, ""];
  const top = topOf(slices[0]);
  const fill = (/** @type {number} */ left, /** @type {number} */ width, /** @type {number} */ alpha) => {
    [pen.fillStyle, pen.globalAlpha] = [colour, clamp(alpha, 0.15, 1)];
    pen.fillRect(left, top, width, SLICE_PIXELS - 1);
  };
  for (const slice of slices) {
    const [left, right] = [x(slice.start), x(slice.end)];
    if (share && (right - left >= 1 || Math.floor(left) !== pixel)) share = (fill(pixel, 1, share), 0);
    colour = ACTIVITIES[slice.activity][1];
    if (right - left < 1) [pixel, share] = [Math.floor(left), share + right - left + 1e-9];
    else fill(left, right - left - (right - left > 6 ? 1 : 0), 1);
    const [text, room] = [page.names[slice.name], Math.floor((right - left - 6) / 6.2)];
    if (room < 3) continue;
    [pen.fillStyle, pen.globalAlpha] = ["#10151f", 1];
    pen.fillText(text.length <= room ? text : `${text.slice(0, room >> 1)}…${text.slice(1 - ((room + 1) >> 1))}`, left + 3, top + 12, right - left - 6);
  }
  if (share) fill(pixel, 1, share);
  pen.globalAlpha = 1;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number[]} window
 * @param {Slice | undefined} selected
 */
export function drawLanes(canvas, [from, to], selected) {
  const [width, scale] = [canvas.clientWidth, Math.min(devicePixelRatio, 2)];
  [canvas.width, canvas.height] = [width * scale, lanesHeight * scale];
  const [pen, ink] = [canvas.getContext("2d"), getComputedStyle(canvas).color];
  if (!pen) return;
  const exactX = (/** @type {number} */ ns) => ((ns - from) * width) / (to - from);
  const x = (/** @type {number} */ ns) => clamp(exactX(ns), -2, width + 2);
  pen.scale(scale, scale);
  pen.font = "11px system-ui, sans-serif";
  const inSight = lanes.flatMap((lane) => {
    pen.fillStyle = "#8884";
    pen.fillRect(0, lane.top, width, 1);
    pen.fillStyle = ink;
    pen.fillText(lane.title, 0, lane.top + 14);
    if (floorIn([from, to]) !== null) drawStrip(pen, lane, x);
    const rows = lane.rows.map((row) => row.slice(firstAfter(row, from), firstAfter(row, to) + 1).filter((slice) => slice.start <= to));
    for (const row of rows) if (row.length) drawRow(pen, row, x);
    return rows.flat().filter((slice) => slice.launch);
  });
  const tied = selected ? lanes.flatMap((lane) => lane.slices.filter((slice) => slice.launch && belongsTo(slice, selected))) : inSight;
  [pen.strokeStyle, pen.globalAlpha] = [ink, selected ? 0.7 : 0.25];
  for (const slice of selected || tied.length <= MOST_TIES ? tied.slice(0, MOST_TIES) : []) {
    const [lane, at] = slice.launch ?? [0, 0];
    pen.moveTo(exactX(at), lanes[lane].rowsTop + Math.max(0, openAt(lanes[lane], at).length - 1) * SLICE_PIXELS);
    pen.lineTo(exactX(slice.start), topOf(slice) + SLICE_PIXELS - 1);
  }
  pen.stroke();
  [pen.globalAlpha, pen.lineWidth] = [1, 2];
  if (selected) pen.strokeRect(x(selected.start), topOf(selected), x(selected.end) - x(selected.start), SLICE_PIXELS - 1);
}
