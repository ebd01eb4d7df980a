//! A comparison for a terminal of 100 columns, unless there are many counters.

use super::sample::percent;
use super::{Change, Diff};
use crate::write::{printable, quantity, shortened};
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};
use std::io::{self, Write};

const KERNEL_WIDTH: usize = 50;
/// These are shown even if they are empty.
const FIXED_COLUMNS: usize = 5;

pub(super) fn signed(change: Option<f64>) -> String {
    change.map(|percent| format!("{percent:+.1}%")).unwrap_or_default()
}

impl Change {
    pub(super) fn calls(&self) -> String {
        let sides = self.sides().into_iter().filter_map(|side| Some(side?.calls?.to_string()));
        let mut calls = Vec::from_iter(sides);
        calls.dedup();
        calls.join(" → ")
    }

    /// The larger of the sides' spreads, as a share of the earlier median.
    fn spread(&self) -> Option<String> {
        let [before, after] = self.sides().map(|side| Some((side?.metric?, side?.runs)));
        let ((before, earlier_runs), (after, later_runs)) = before.zip(after)?;
        let share = 100.0 * before.spread.max(after.spread) / before.median.to_f64().abs();
        (earlier_runs.max(later_runs) > 1 && share.is_finite()).then(|| format!("{share:.1}%"))
    }

    pub(super) fn verdict(&self) -> &'static str {
        match () {
            () if self.fails => "FAILS",
            () if self.within_noise => "noise",
            () => "",
        }
    }

    pub(super) fn counter(&self, name: &str) -> Option<f64> {
        let [before, after] = self.sides().map(|side| *side?.counters.get(name)?);
        percent([before?, after?])
    }
}

impl Diff {
    /// Those whose change has a column.
    pub(super) fn counters(&self) -> Vec<&String> {
        let counters = self.ranges.iter().find_map(|change| change.after.as_ref());
        let counters = counters.into_iter().flat_map(|side| side.counters.keys());
        counters.filter(|name| **name != self.metric).collect()
    }

    /// The metric before and after.
    pub(super) fn texts(&self, change: &Change) -> [String; 2] {
        change
            .metrics()
            .map(|side| side.map(|number| quantity(number, self.unit.unit())).unwrap_or_default())
    }

    /// The heading first.
    fn cells(&self) -> Vec<Vec<String>> {
        let counters = self.counters();
        let first = if self.by_kernel { ["kernel", "launches"] } else { ["range", "calls"] };
        let heading = first.into_iter().chain(["before", "after", "change", "spread", "GPU"]);
        let heading = heading.chain(counters.iter().map(|name| name.as_str())).chain([""]);
        let kernels = self.ranges.iter().filter(|_| self.by_kernel).map(|change| self.name(change));
        let kernels = shortened(kernels, KERNEL_WIDTH);
        let rows = self.ranges.iter().map(|change| {
            let [before, after] = self.texts(change);
            let cells = [
                if self.by_kernel {
                    kernels[&self.name(change)].clone()
                } else {
                    abridged(&self.tree.path(change.node))
                },
                change.calls(),
                before,
                after,
                if change.status == "kept" {
                    signed(change.metric_change_percent)
                } else {
                    change.status.into()
                },
                change.spread().unwrap_or_default(),
                signed(change.gpu_change_percent.filter(|_| self.metric != "gpu_ns")),
            ];
            let counted = counters.iter().map(|name| signed(change.counter(name)));
            cells.into_iter().chain(counted).chain([change.verdict().into()]).collect()
        });
        [heading.map(String::from).collect()].into_iter().chain(rows).collect()
    }

    /// Writes the table.
    pub fn write_table(&self, output: &mut dyn Write) -> io::Result<()> {
        let rows = self.cells();
        let is_used: Vec<_> = (0..rows[0].len())
            .map(|index| {
                index < FIXED_COLUMNS || rows[1..].iter().any(|row| !row[index].is_empty())
            })
            .collect();
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        table.add_rows(rows.iter().map(|row| {
            Vec::from_iter(
                row.iter()
                    .zip(&is_used)
                    .filter(|(_, is_used)| **is_used)
                    .map(|(cell, _)| printable(cell)),
            )
        }));
        let others: u16 =
            table.column_max_content_widths().iter().skip(1).map(|width| width + 2).sum();
        table.set_width(
            others.saturating_add(if self.by_kernel { KERNEL_WIDTH as u16 } else { 36 }).max(100),
        );
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((if index == 0 { 0 } else { 2 }, 0));
            if index > 0 {
                column
                    .set_constraint(ColumnConstraint::ContentWidth)
                    .set_cell_alignment(CellAlignment::Right);
            }
        }
        writeln!(output, "{}", table.trim_fmt())?;
        let (before, after, name) = (self.runs.before, self.runs.after, printable(&self.metric));
        match (before.max(after), &*name) {
            (1, "total_ns") => Ok(()),
            (1, _) => writeln!(output, "\nThe figures are of {name}."),
            _ => writeln!(output, "\nMedians of {name}; runs: {before} before, {after} after."),
        }
    }
}

/// A deep recursion's rows would otherwise grow with the square of its depth.
pub(super) fn abridged(path: &[&str]) -> String {
    const ENDS: usize = 8;
    match path.len().saturating_sub(2 * ENDS) {
        0 | 1 => path.join(" / "),
        more => {
            let [first, last] = [&path[..ENDS], &path[ENDS + more..]].map(|end| end.join(" / "));
            format!("{first} / ({more} more) / {last}")
        }
    }
}
