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
}

/** How many threads or ranks there are, and the number and time of those with the most. */
type Spread = [number, [number, Cell][]];
/** A kernel, its launches and its time. */
type Launched = [Name, Cell, Cell];

interface Row {
  name: Name;
  domain?: Name;
  parent?: number;
  /** A range has none. */
  kind?: "mark" | "part" | "outside" | "kernel" | "call";
  cells: Cell[];
  full?: Name;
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
  has_kernels: boolean;
  tint: [string, number, number] | null;
  legend: string;
}

interface Chart {
  name: Name;
  levels: Cell[];
  times: Cell[];
  /** A point is a time and a level. */
  lines: { name: Name; points: [Cell, Cell][] }[];
}

interface Heat {
  ranks: number;
  per_column: number;
  /** A cell is a time, and that over the median. */
  strips: { row: number; median: Cell; cells: [Cell, Cell][] }[];
}

interface Page {
  title: Name;
  figures: [string, Cell][];
  findings: Name[];
  warnings: Name[];
  notes: Name[];
  tops: { title: string; view: string; columns: string[]; rows: number[] }[];
  devices: [Name, Cell, Cell, Cell][];
  tables: Record<string, Table>;
  views: View[];
  opening: [string, number];
  measures: Measure[];
  charts: Chart[];
  heat: Heat | null;
  names: string[];
  /** Each cell's number, its text, and the reason why there is none. */
  cells: [(number | null)[], string[], Name[]];
  /** Each is JSON. */
  lists: string[];
}
