//! A comparison as a page: a flame graph coloured by change, and a table with each side's spread.

use super::{Change, Diff, Side};
use crate::event::Number;
use crate::names::{Label, Tree};
use crate::table::{Cell, Unit};
use crate::write::html::{Column, Entry, MAX_ROWS, Measure, Page, Pool, Table, Top, View};
use crate::write::{printable, shortened};
use foldhash::HashMap;
use serde_json::json;
use std::io::{self, Write};

/// The change that gets the full colour, in percent.
const FULL_TINT: f64 = 50.0;
const TOP: usize = 5;
const KERNEL_WIDTH: usize = 70;

fn signed(change: Option<f64>, pool: &mut Pool) -> usize {
    pool.labelled(change.map(Number::Float), &super::table::signed(change))
}

impl Diff {
    fn columns(&self) -> Vec<Column> {
        let calls = if self.by_kernel { "launches" } else { "calls" };
        let named = [
            ("calls", calls, ""),
            ("before", "before", "before.metric.median"),
            ("before_spread", "spread before", "before.metric.spread"),
            ("after", "after", "after.metric.median"),
            ("after_spread", "spread after", "after.metric.spread"),
            ("change", "change", "metric_change_percent"),
            ("verdict", "verdict", ""),
            ("gpu_change", "GPU change", "gpu_change_percent"),
        ];
        let counters = self.counters().into_iter().map(|name| (&**name, &**name, ""));
        let column = |(name, heading, json)| Column::new(name, heading, json);
        named.into_iter().chain(counters).map(column).collect()
    }

    fn page_cells(&self, change: &Change, pool: &mut Pool) -> Vec<usize> {
        let calls = change.sides().into_iter().rev().find_map(|side| side?.calls);
        let mut cells = vec![pool.labelled(calls, &change.calls())];
        for side in change.sides() {
            let sample = side.and_then(|side| side.metric);
            let spread = sample
                .filter(|_| side.is_some_and(|side| side.runs > 1))
                .map(|sample| Number::Float(sample.spread));
            let numbers = [sample.map(|sample| sample.median), spread];
            cells.extend(numbers.map(|number| {
                pool.cell(&number.map_or(Cell::Blank, Cell::Exact), self.unit.unit())
            }));
        }
        cells.push(signed(change.metric_change_percent, pool));
        cells.push(pool.labelled(
            None,
            if change.status == "kept" { change.verdict() } else { change.status },
        ));
        cells.push(signed(change.gpu_change_percent.filter(|_| self.metric != "gpu_ns"), pool));
        cells.extend(self.counters().into_iter().map(|name| signed(change.counter(name), pool)));
        cells
    }

    /// The changes in their order, and after them the ancestors that a filter left out.
    fn rows(&self, changes: &[Change], pool: &mut Pool) -> Vec<Entry> {
        let kernels = changes.iter().filter(|_| self.by_kernel).map(|change| self.name(change));
        let short = shortened(kernels, KERNEL_WIDTH);
        let mut keys = Vec::from_iter(changes.iter().map(|change| change.node));
        let (mut places, mut rows) =
            (HashMap::from_iter(keys.iter().copied().zip(0..)), Vec::new());
        while let Some(node) = keys.get(rows.len()).copied() {
            let (above, Label { name, domain }) =
                (self.tree.parent(node), self.tree.label_of(node));
            let parent = (above != Tree::ROOT).then(|| {
                *places.entry(above).or_insert_with(|| {
                    keys.push(above);
                    keys.len() - 1
                })
            });
            rows.push(Entry {
                name: pool.name(short.get(&**name).map_or(name, |short| short)),
                domain: pool.name(domain),
                parent,
                cells: changes
                    .get(rows.len())
                    .map(|change| self.page_cells(change, pool))
                    .unwrap_or_default(),
                details: self
                    .by_kernel
                    .then(|| ("full", json!(pool.name(name))))
                    .into_iter()
                    .collect(),
                kind: "",
            });
        }
        rows
    }

    fn measure(
        &self,
        changes: &[Change],
        (side, when): (usize, &str),
        is_gpu: bool,
        pool: &mut Pool,
    ) -> Option<Measure> {
        let time = |side: &Side| if is_gpu { side.gpu_ns } else { side.total_ns };
        let times =
            Vec::from_iter(changes.iter().map(|change| change.sides()[side].and_then(time)));
        times.iter().flatten().find(|time| time.to_f64() > 0.0)?;
        let mut cell = |time: &Option<Number>| {
            pool.cell(&time.map_or(Cell::Blank, Cell::Exact), Unit::Of("ns"))
        };
        let (column, metric) = if is_gpu && self.metric == "total_ns" {
            ("gpu_change", "gpu_ns")
        } else {
            ("change", &*self.metric)
        };
        let worst = if self.unit.unit().is_more_better() { -FULL_TINT } else { FULL_TINT };
        Some(Measure {
            name: format!("{} time {when}", if is_gpu { "GPU" } else { "host" }),
            widths: times.iter().map(&mut cell).collect(),
            tint: Some((column.into(), -worst, worst)),
            legend: printable(&format!(
                "Red is worse and blue is better in {metric}, fully at {FULL_TINT}%. Yellow is on one side only."
            )),
            ..Measure::default()
        })
    }

    fn finding(&self) -> String {
        let Some(first) = self.ranges.first() else { return "There is nothing to compare.".into() };
        let name = match self.by_kernel {
            true => shortened([self.name(first)].into_iter(), KERNEL_WIDTH).into_values().collect(),
            false => super::table::abridged(&self.tree.path(first.node)),
        };
        let [before, after] = self.texts(first);
        let change = match first.status {
            "kept" => format!("went from {before} to {after}"),
            "new" => format!("is new, with {after}"),
            _ => format!("has vanished, with {before}"),
        };
        match self.failures {
            0 => format!("The largest change: {name} {change}."),
            _ => format!("The largest change that is over the threshold: {name} {change}."),
        }
    }

    /// Writes the page, with what its reader has to know of the inputs.
    pub fn write_page(
        &self,
        title: &str,
        warnings: &[String],
        output: &mut dyn Write,
    ) -> io::Result<()> {
        let (mut page, changes) =
            (Page::default(), &self.ranges[..self.ranges.len().min(MAX_ROWS)]);
        let pool = &mut page.pool;
        let table = Table { columns: self.columns(), rows: self.rows(changes, pool) };
        for is_gpu in [false, true].into_iter().skip(self.by_kernel.into()) {
            let sides = [(1, "after"), (0, "before")].into_iter();
            page.measures
                .extend(sides.filter_map(|side| self.measure(changes, side, is_gpu, pool)));
        }
        let counts = [
            (if self.runs.before == 1 { "run before" } else { "runs before" }, self.runs.before),
            (if self.runs.after == 1 { "run after" } else { "runs after" }, self.runs.after),
            ("over the threshold", self.failures),
        ];
        let counts = counts.into_iter().filter(|(_, count)| *count > 0);
        page.figures =
            counts.map(|(label, count)| (label, pool.integer(count as u64, Unit::Count))).collect();
        (page.title, page.findings) = (pool.name(title), vec![pool.name(&self.finding())]);
        let more = self.ranges.len() - changes.len();
        let more = (more > 0)
            .then(|| format!("the {more} smallest changes are left out; the JSON has them all"));
        page.warnings = warnings.iter().chain(&more).map(|warning| pool.name(warning)).collect();
        let medians = "Each figure is the median of a side's runs, and a spread is the distance between their quartiles";
        let medians = (self.runs.before.max(self.runs.after) > 1).then_some(medians);
        let metric = format!("The figures are of {}", self.metric);
        page.notes = [&*metric].into_iter().chain(medians).map(|note| pool.name(note)).collect();
        let rows =
            (0..changes.len()).filter(|&place| changes[place].status == "kept").take(TOP).collect();
        page.tops = vec![Top {
            title: "The largest changes",
            view: "changes",
            columns: ["after", "change"],
            rows,
        }];
        page.views = vec![View { id: "changes", title: "Changes", table: "tree", shape: "paths" }];
        page.views.extend((!self.by_kernel).then_some(View {
            id: "tree",
            title: "Tree",
            table: "tree",
            shape: "tree",
        }));
        (page.tables, page.opening) =
            ([("tree", table.without_blank_columns())].into(), ("changes", 0));
        page.write(output)
    }
}
