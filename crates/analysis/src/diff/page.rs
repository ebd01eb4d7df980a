//! A comparison as a page: a flame graph coloured by change, and a table with each side's spread.

use super::row::Side;
use super::sample::{Sample, difference};
use super::table::signed_quantity;
use super::{Change, Diff};
use crate::event::Number;
use crate::names::{Label, Tree};
use crate::table::{Cell, NS, Unit};
use crate::write::html::{Column, Entry, MAX_ROWS, Measure, Page, Pool, Table, Top, View};
use crate::write::{cell_text, printable, shortened};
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
        let of_metric = |heading: &str| format!("{} {heading}", self.metric_label());
        let named = [
            ("calls", calls.into(), ""),
            ("before", of_metric("before"), "before.metric.median"),
            ("before_spread", "spread before".into(), "before.metric.spread"),
            ("after", of_metric("after"), "after.metric.median"),
            ("after_spread", "spread after".into(), "after.metric.spread"),
            ("change", of_metric("change"), "metric_change_percent"),
            ("gpu_before", "GPU before".into(), "before.gpu.median"),
            ("gpu_after", "GPU after".into(), "after.gpu.median"),
            ("gpu_difference", "GPU difference".into(), ""),
            ("gpu_change", "GPU change".into(), "gpu_change_percent"),
            ("verdict", "verdict".into(), ""),
        ];
        let counters = self.counters().into_iter().map(|name| (&**name, name.clone(), ""));
        // A narrow screen shows only the first few columns.
        let first = match self.verdict {
            Some(_) => ["verdict", "gpu_difference", "change"],
            None => ["gpu_difference", "change", "verdict"],
        };
        let column = |(name, heading, json): (_, String, _)| Column {
            shown: first.iter().position(|it| *it == name).or(Some(first.len())),
            blank: match name {
                "before_spread" | "after_spread" => "it takes several runs on that side",
                "verdict" if self.verdict.is_none() => "nothing is judged without --fail-above",
                "verdict" => "the row passes",
                "before" | "gpu_before" => "the earlier side does not have it",
                "after" | "gpu_after" => "the later side does not have it",
                _ => "it takes a number on both sides, and the earlier one above 0",
            },
            ..Column::new(name, &heading, json)
        };
        named.into_iter().chain(counters).map(column).collect()
    }

    fn page_cells(&self, change: &Change, has_gpu: bool, pool: &mut Pool) -> Vec<usize> {
        let calls = change.sides().into_iter().rev().find_map(|side| side?.calls);
        let mut cells = vec![pool.labelled(calls, &change.calls())];
        for (side, sample) in change.sides().into_iter().zip(change.metrics()) {
            let spread = sample.filter(|_| side.is_some_and(|side| side.runs > 1));
            let both = [Sample::cell(sample), Cell::float(spread.map(|sample| sample.spread))];
            cells.extend(both.map(|cell| pool.cell(&cell, self.unit.unit())));
        }
        cells.push(signed(change.metric_change_percent, pool));
        let gpu = change.gpu().map(|sample| sample.filter(|_| has_gpu));
        cells.extend(gpu.map(|sample| pool.cell(&Sample::cell(sample), NS)));
        cells.push(pool.labelled(difference(gpu).number(), &signed_quantity(&difference(gpu), NS)));
        cells.push(signed(change.gpu_change_percent.filter(|_| has_gpu), pool));
        cells.push(pool.labelled(
            None,
            if change.status == "kept" { change.verdict() } else { change.status },
        ));
        cells.extend(self.counters().into_iter().map(|name| signed(change.counter(name), pool)));
        cells
    }

    /// The changes in their order, and after them the ancestors that a filter left out.
    fn rows(&self, changes: &[Change], pool: &mut Pool) -> Vec<Entry> {
        let kernels = changes.iter().filter(|_| self.by_kernel).map(|change| self.name(change));
        let (short, has_gpu) = (shortened(kernels, KERNEL_WIDTH), self.shows_gpu());
        let mut keys = Vec::from_iter(changes.iter().map(|change| change.node));
        let (mut places, mut rows) =
            (HashMap::from_iter(keys.iter().copied().zip(0..)), Vec::new());
        while let Some(node) = keys.get(rows.len()).copied() {
            let (above, Label { name, domain }) =
                (self.tree().parent(node), self.tree().label_of(node));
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
                    .map(|change| self.page_cells(change, has_gpu, pool))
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
        let (column, metric) = if is_gpu && self.shows_gpu() {
            ("gpu_change", "GPU time")
        } else {
            ("change", if self.has_column { &*self.metric } else { "time" })
        };
        let worst = if self.unit.unit().is_more_better() { -FULL_TINT } else { FULL_TINT };
        Some(Measure {
            name: format!("{} time {when}", if is_gpu { "GPU" } else { "host" }),
            widths: times.iter().map(&mut cell).collect(),
            tint: Some((column.into(), -worst, worst)),
            legend: printable(&format!(
                "Red is worse and blue is better in {metric}, fully at {FULL_TINT}%. Yellow is on one side only. Of several runs each width is a median, so children need not add up to their parent."
            )),
            ..Measure::default()
        })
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
        // GPU time comes first where there is any: the host's time is then mostly that of launching.
        for is_gpu in [true, false].into_iter().filter(|&is_gpu| is_gpu || !self.by_kernel) {
            let sides = [(1, "after"), (0, "before")].into_iter();
            page.measures
                .extend(sides.filter_map(|side| self.measure(changes, side, is_gpu, pool)));
        }
        for figure in self
            .whole
            .iter()
            .filter(|it| ["elapsed_ns", "total_ns", "gpu_ns", "idle_ns"].contains(&it.name))
        {
            let [before, after] = figure.sides().map(|side| cell_text(&Sample::cell(side), NS));
            page.figures.push((figure.label, pool.labelled(None, &format!("{before} → {after}"))));
        }
        page.title = pool.name(title);
        page.findings =
            self.sentences(printable).iter().map(|text| (pool.name(text), Vec::new())).collect();
        let more = self.ranges.len() - changes.len();
        let more = (more > 0)
            .then(|| format!("the {more} smallest changes are left out; the JSON has them all"));
        page.warnings = warnings.iter().chain(&more).map(|warning| pool.name(warning)).collect();
        let spread = "A spread is the distance between the quartiles of a side's runs.";
        let spread = (self.runs.before.max(self.runs.after) > 1).then_some(spread);
        page.notes = [&*self.footnote(0, printable)]
            .into_iter()
            .chain(spread)
            .map(|note| pool.name(note))
            .collect();
        let mut rows =
            Vec::from_iter((0..changes.len()).filter(|&place| changes[place].status == "kept"));
        if self.shows_gpu() {
            rows.sort_by_key(|&place| std::cmp::Reverse(changes[place].own_change(1).abs() as u64));
        }
        rows.truncate(TOP);
        page.tops = vec![Top {
            title: if self.shows_gpu() {
                "Where GPU time changed the most"
            } else {
                "The largest changes"
            },
            view: "changes",
            columns: if self.shows_gpu() {
                ["gpu_difference", "gpu_change"]
            } else {
                ["after", "change"]
            },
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
