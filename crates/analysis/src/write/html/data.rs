//! What a page is made of. Most cells and names stand many times, so each is kept once and numbered.

use crate::event::Number;
use crate::table::{Cell, Unit};
use crate::write::{columns, printable};
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::{Serialize, Serializer};
use serde_json::Value;

/// The most rows of each table. Past this limit, the shortest rows are left out.
pub(crate) const MAX_ROWS: usize = 25_000;
const MAX_CHARS: usize = 2000;

fn cut(text: &str) -> String {
    let end = text.char_indices().nth(MAX_CHARS);
    end.map_or_else(|| printable(text), |(end, _)| printable(&text[..end]) + "…")
}

/// Each cell is a number, its text, and the name of the reason why there is no number.
type Cells = IndexSet<(Option<Number>, String, usize), RandomState>;

/// Writes the cells as three long lists, since a short list for each cell keeps a browser's garbage collector busy.
fn by_part<S: Serializer>(cells: &Cells, serializer: S) -> Result<S::Ok, S::Error> {
    let parts: (Vec<&Option<Number>>, Vec<&String>, Vec<&usize>) =
        cells.iter().map(|(number, text, reason)| (number, text, reason)).collect();
    parts.serialize(serializer)
}

/// The first name, the first cell and the first list are blank.
#[derive(Serialize)]
pub(crate) struct Pool {
    names: IndexSet<String, RandomState>,
    #[serde(serialize_with = "by_part")]
    cells: Cells,
    /// As JSON text, which a browser loads faster than the lists themselves.
    lists: IndexSet<String, RandomState>,
}

impl Default for Pool {
    fn default() -> Self {
        let [names, lists] = [(); 2].map(|()| [String::new()].into_iter().collect());
        Self { names, cells: [(None, String::new(), 0)].into_iter().collect(), lists }
    }
}

impl Pool {
    pub(crate) fn name(&mut self, name: &str) -> usize {
        self.names.insert_full(cut(name)).0
    }

    pub(crate) fn labelled(&mut self, number: Option<Number>, text: &str) -> usize {
        self.cells.insert_full((number, cut(text), 0)).0
    }

    pub(crate) fn cell(&mut self, cell: &Cell, unit: Unit<'_>) -> usize {
        self.with_symbol(cell, unit, "")
    }

    /// A number's text ends with `symbol`, since a cell is also shown far from its heading.
    pub(crate) fn with_symbol(&mut self, cell: &Cell, unit: Unit<'_>, symbol: &str) -> usize {
        let reason = match cell {
            Cell::Blank => return 0,
            Cell::Text(text) => return self.labelled(None, text),
            Cell::Unknown(reason) => self.name(reason),
            Cell::Fields(fields) if fields.is_empty() => return 0,
            _ => 0,
        };
        let mut text = cut(&columns::text(cell, unit));
        if cell.number().is_some() && !symbol.is_empty() {
            text += if text.contains(' ') { "" } else { " " };
            text += symbol;
        }
        self.cells.insert_full((cell.number(), text, reason)).0
    }

    /// Pools a list that is read only once its row is selected. A name with one path shares that path's list.
    pub(crate) fn list(&mut self, list: &Value) -> Value {
        self.lists.insert_full(list.to_string()).0.into()
    }

    pub(crate) fn integer(&mut self, number: u64, unit: Unit<'_>) -> usize {
        self.cell(&Cell::Exact(Number::Integer(number.into())), unit)
    }

    pub(crate) fn time(&mut self, ns: u64) -> usize {
        self.integer(ns, Unit::Of("ns"))
    }
}

#[derive(Serialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) heading: String,
    /// Where the report's JSON has the column.
    pub(crate) json: &'static str,
    /// The counter that the column is a part of.
    pub(crate) counter: Option<String>,
    /// The column's place among those that are shown at first. Equal places keep their order.
    pub(crate) shown: Option<usize>,
    /// Why a row can have nothing in the column.
    pub(crate) blank: &'static str,
}

impl Column {
    /// A column that is shown at first.
    pub(crate) fn new(name: &str, heading: &str, json: &'static str) -> Self {
        Self {
            name: printable(name),
            heading: printable(heading),
            json,
            counter: None,
            shown: Some(0),
            blank: "the input does not have it",
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Default, Serialize)]
pub(crate) struct Entry {
    pub(crate) name: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) domain: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) parent: Option<usize>,
    /// Empty for a range.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) kind: &'static str,
    pub(crate) cells: Vec<usize>,
    /// Names and cells that only some rows have, in lists of any depth.
    #[serde(flatten)]
    pub(crate) details: IndexMap<&'static str, Value>,
}

#[derive(Default, Serialize)]
pub(crate) struct Table {
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: Vec<Entry>,
}

impl Table {
    pub(crate) fn without_blank_columns(mut self) -> Self {
        let is_used = |index| self.rows.iter().any(|row| row.cells.get(index) > Some(&0));
        let used = Vec::from_iter((0..self.columns.len()).map(is_used));
        fn keep<T>(items: &mut Vec<T>, used: &[bool]) {
            let mut used = used.iter();
            items.retain(|_| used.next() == Some(&true));
        }
        keep(&mut self.columns, &used);
        self.rows.iter_mut().for_each(|row| keep(&mut row.cells, &used));
        self
    }
}

/// The places of the `count` items with the most of something, in their own order.
pub(crate) fn longest<T>(items: &[T], count: usize, size: impl Fn(&T) -> u64) -> Vec<usize> {
    let mut places = Vec::from_iter(0..items.len());
    places.sort_by_key(|&place| std::cmp::Reverse(size(&items[place])));
    places.truncate(count);
    places.sort_unstable();
    places
}

/// A tab, and how it lists a table's rows: as a `tree`, as whole `paths`, or as `callers`.
#[derive(Serialize)]
pub(crate) struct View {
    pub(crate) id: &'static str,
    pub(crate) title: &'static str,
    pub(crate) table: &'static str,
    pub(crate) shape: &'static str,
}

/// A short list in the summary.
#[derive(Serialize)]
pub(crate) struct Top {
    pub(crate) title: &'static str,
    pub(crate) view: &'static str,
    pub(crate) columns: [&'static str; 2],
    pub(crate) rows: Vec<usize>,
}

/// What the flame graph can be drawn by.
#[derive(Default, Serialize)]
pub(crate) struct Measure {
    pub(crate) name: String,
    /// The cells of the whole and of each row of the tree.
    pub(crate) whole: usize,
    pub(crate) widths: Vec<usize>,
    /// If kernels have boxes of their own, the place of the width among the cells of a range's own kernel.
    pub(crate) kernels: Option<usize>,
    /// The unit of the widths, unless they are times.
    pub(crate) unit: Option<String>,
    /// The column that gives the colour, and its values that get a full blue and a full red.
    pub(crate) tint: Option<(String, f64, f64)>,
    pub(crate) legend: String,
}

#[derive(Default, Serialize)]
pub(crate) struct Page {
    pub(crate) title: usize,
    /// Each figure's label and cell.
    pub(crate) figures: Vec<(&'static str, usize)>,
    /// Each finding's text, and where its evidence is: rows, such as `tree.4`, and the ids of sections.
    pub(crate) findings: Vec<(usize, Vec<String>)>,
    pub(crate) warnings: Vec<usize>,
    pub(crate) notes: Vec<usize>,
    pub(crate) tops: Vec<Top>,
    pub(crate) devices: Vec<Value>,
    pub(crate) tables: IndexMap<&'static str, Table>,
    pub(crate) views: Vec<View>,
    /// The view that the page opens on, and the row that is selected there.
    pub(crate) opening: (&'static str, usize),
    pub(crate) measures: Vec<Measure>,
    pub(crate) charts: Vec<Value>,
    pub(crate) heat: Option<Value>,
    pub(crate) ranks: Option<Value>,
    pub(crate) roofline: Option<Value>,
    /// The timeline's data, or the name of the reason why there is no timeline.
    pub(crate) timeline: Value,
    #[serde(flatten)]
    pub(crate) pool: Pool,
}
