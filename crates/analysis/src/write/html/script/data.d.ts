// What `data.rs` writes. A `Name` is a place in `names`, a `Cell` one in `cells`, and a `List` one in `lists`; 0 is blank in each.

type Name = number;
type Cell = number;
type List<T> = number & { holds?: T };

interface Column {
  name: string;
  heading: string;
  json: string;
  counter: string | null;
  /** Its place among those that are shown at first. */
  shown: number | null;
  /** Why a row can have nothing in it. */
  blank: string;
}

/** How many threads or ranks there are, and the number and time of those with the most. */
type Spread = [number, [number, Cell][]];
/** A kernel, its launches and its time. Of a range's own kernels, their counters too. */
type Launched = [Name, Cell, Cell, ...Cell[]];

interface Row {
  name: Name;
  domain?: Name;
  parent?: number;
  /** A range has none. */
  kind?: "mark" | "part" | "outside" | "kernel" | "call";
  cells: Cell[];
  full?: Name;
  /** Of a single call: its place in the tree. */
  range?: number;
  /** The edges of the bars, and their counts. */
  histogram?: List<[Cell[], number[]]>;
  threads?: Spread;
  ranks?: Spread;
  /** Each call's duration, start, number, pid, rank, thread and fields. */
  slowest?: List<Cell[][]>;
  /** The longest with its descendants', and all of its own. */
  kernels?: Launched[];
  own?: Launched[];
  /** Why its GPU totals are lower bounds. */
  bound?: Name;
}

interface Table {
  columns: Column[];
  rows: Row[];
}

interface View {
  id: string;
  title: string;
  table: string;
  shape: "tree" | "paths" | "callers";
}

interface Measure {
  name: string;
  whole: Cell;
  widths: Cell[];
  /** The place of a width in a `Launched`. */
  kernels: number | null;
  unit: string | null;
  tint: [string, number, number] | null;
  legend: string;
}

interface Chart {
  name: Name;
  levels: Cell[];
  times: Cell[];
  extremes: Cell[];
  /** A point is a time and a level. */
  lines: { name: Name; points: [Cell, Cell][] }[];
}

interface Heat {
  ranks: number;
  per_column: number;
  /** If most ranks are missing, the others, which then have a column each. */
  present: number[] | null;
  /** A cell is a time, and that over the median. */
  strips: { row: number; median: Cell; cells: [Cell, Cell][] }[];
}

interface Device {
  name: Name;
  /** Its busy time, its span and the share. */
  busy: [Cell, Cell, Cell];
  /** Compute, exposed communication and copies, and idle for the host and otherwise. */
  parts: Cell[] | null;
  reason: Name;
}

interface Ranks {
  count: number;
  late: number | null;
  /** A rank, its work and its waiting. */
  bars: [number, Cell, Cell][];
  verdict: Name;
}

interface Roofline {
  /** A place in the tree, its intensity, its rate and its share of the roof. */
  points: [number, Cell, Cell, Cell][];
  /** FLOP/s, bytes per second, and their origin. */
  roofs: [Cell, Cell, Name][];
}

interface Timeline {
  /**
   * A slice is six numbers: its start after the one before, its length, its kind, its row, and the lane that launched it
   * plus 1. The last is the time since that launch.
   */
  lanes: { title: string; strips: string[]; slices: number[] }[];
  /** A name, an activity and a place in the tree. */
  kinds: [Name, number, number | null][];
  /** The whole run and then single calls, each with the length up to which its slices are left out. */
  regions: [[number, number], number | null][];
  /** The range that repeats, and the spans of its typical and its slowest call. */
  repeating: [Name, [number, number][]] | null;
  note: string;
  command: Name;
}

interface Page {
  title: Name;
  figures: [string, Cell][];
  findings: [Name, string[]][];
  warnings: Name[];
  notes: Name[];
  tops: { title: string; view: string; columns: string[]; rows: number[] }[];
  devices: Device[];
  tables: Record<string, Table>;
  views: View[];
  opening: [string, number];
  measures: Measure[];
  charts: Chart[];
  heat: Heat | null;
  ranks: Ranks | null;
  roofline: Roofline | null;
  /** Or the reason why there is none. */
  timeline: Timeline | Name | null;
  names: string[];
  /** Each cell's number, its text, and the reason why there is none. */
  cells: [(number | null)[], string[], Name[]];
  /** Each is JSON. */
  lists: string[];
}
