//! What changed between two profiles, path by path.

use crate::Profile;
use crate::model::{Label, Number, Row};
use crate::write::{duration, printable};
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};
use indexmap::IndexMap;
use serde::Serialize;
use std::cmp::Reverse;
use std::io::{self, Write};

/// When a change fails a build.
#[derive(Clone, Copy)]
pub struct Threshold {
    /// A time may grow by this much.
    pub percent: f64,
    /// And by any amount while it stays under this.
    pub floor_ns: u64,
}

#[derive(Serialize)]
struct Side<'a> {
    calls: u64,
    total_ns: u64,
    self_ns: u64,
    /// None unless all of it is known.
    gpu_ns: Option<u64>,
    /// Totals, or null for those that are unavailable.
    counters: IndexMap<&'a str, Option<Number>>,
}

#[derive(Serialize)]
struct Change<'a> {
    path: Vec<&'a str>,
    domain: &'a str,
    status: &'static str,
    before: Option<Side<'a>>,
    after: Option<Side<'a>>,
    /// Of the total time, and of the GPU time. None where there was none before.
    change_percent: Option<f64>,
    gpu_change_percent: Option<f64>,
    fails: bool,
}

/// The largest change of time first.
#[derive(Serialize)]
pub struct Diff<'a> {
    ranges: Vec<Change<'a>>,
    failures: usize,
}

fn percent([before, after]: [f64; 2]) -> Option<f64> {
    (before != 0.0).then(|| 100.0 * (after - before) / before)
}

impl<'a> Change<'a> {
    fn both<T>(&self, get: impl Fn(&Side<'a>) -> Option<T>) -> Option<[T; 2]> {
        Some([get(self.before.as_ref()?)?, get(self.after.as_ref()?)?])
    }

    fn new(
        labels: &[&'a Label],
        [before, after]: [Option<Side<'a>>; 2],
        threshold: Option<Threshold>,
    ) -> Self {
        let status = match (&before, &after) {
            (None, _) => "new",
            (_, None) => "vanished",
            _ => "kept",
        };
        let (path, domain) = (
            labels.iter().map(|label| &*label.name).collect(),
            labels.last().map_or("", |label| &label.domain),
        );
        let change = Self {
            path,
            domain,
            status,
            before,
            after,
            change_percent: None,
            gpu_change_percent: None,
            fails: false,
        };
        let times = [
            change.both(|side| (side.calls > 0).then_some(side.total_ns)),
            change.both(|side| side.gpu_ns),
        ];
        let is_over = |&[before, after]: &[u64; 2]| {
            threshold.is_some_and(|limit| {
                after >= limit.floor_ns
                    && (after as f64 - before as f64) * 100.0 > before as f64 * limit.percent
            })
        };
        let [change_percent, gpu_change_percent] =
            times.map(|times| percent(times?.map(|ns| ns as f64)));
        Self {
            change_percent,
            gpu_change_percent,
            fails: times.iter().flatten().any(is_over),
            ..change
        }
    }
}

impl<'a> Diff<'a> {
    /// A path is compared if it passes the filter of either profile.
    pub fn new(profiles: [&'a Profile; 2], threshold: Option<Threshold>) -> Self {
        let mut paths = IndexMap::<_, [Option<Side<'_>>; 2]>::new();
        for profile in profiles {
            let rows = profile.rows().into_iter().filter(|row| row.is_match && row.is_range());
            rows.for_each(|row| _ = paths.entry(row.labels()).or_default());
        }
        for (index, profile) in profiles.into_iter().enumerate() {
            let shown = profile.shown();
            for row @ Row { totals, .. } in profile.all_rows().iter().filter(|row| row.is_range()) {
                let Some(sides) = paths.get_mut(&row.labels()) else { continue };
                let counters = shown
                    .iter()
                    .map(|one| (one.name, one.value(totals).ok().map(|figure| figure.total)))
                    .collect();
                let (calls, total_ns, self_ns) = (totals.calls, totals.total_ns, totals.self_ns);
                sides[index] = Some(Side {
                    calls,
                    total_ns,
                    self_ns,
                    gpu_ns: profile.whole_gpu_ns(totals, false),
                    counters,
                });
            }
        }
        let mut ranges: Vec<_> = paths
            .into_iter()
            .map(|(labels, sides)| Change::new(&labels, sides, threshold))
            .collect();
        let total = |side: &Option<Side<'_>>| side.as_ref().map_or(0, |side| side.total_ns);
        ranges.sort_by_key(|change| {
            (!change.fails, Reverse(total(&change.before).abs_diff(total(&change.after))))
        });
        Self { failures: ranges.iter().filter(|change| change.fails).count(), ranges }
    }

    /// How many paths are over the threshold.
    pub fn failures(&self) -> usize {
        self.failures
    }

    /// For a terminal of 100 columns, unless there are many counters.
    pub fn write_table(&self, output: &mut dyn Write) -> io::Result<()> {
        let signed = |change: Option<f64>| {
            change.map(|percent| format!("{percent:+.1}%")).unwrap_or_default()
        };
        let counters = self
            .ranges
            .iter()
            .find_map(|change| change.after.as_ref())
            .map(|side| side.counters.keys());
        let counters: Vec<_> = counters.into_iter().flatten().copied().collect();
        let heading = ["range", "calls", "before", "after", "change", "GPU"]
            .into_iter()
            .chain(counters.iter().copied())
            .chain([""]);
        let rows = self.ranges.iter().map(|change| {
            let sides = [&change.before, &change.after].map(Option::as_ref);
            let mut calls: Vec<_> =
                sides.iter().flatten().map(|side| side.calls.to_string()).collect();
            calls.dedup();
            let [before, after] =
                sides.map(|side| side.map(|side| duration(side.total_ns)).unwrap_or_default());
            let overall = if change.status == "kept" {
                signed(change.change_percent)
            } else {
                change.status.into()
            };
            let counted = counters.iter().map(|name| {
                signed(
                    change
                        .both(|side| Some((*side.counters.get(name)?)?.to_f64()))
                        .and_then(percent),
                )
            });
            let cells = [
                shortened(&change.path),
                calls.join(" → "),
                before,
                after,
                overall,
                signed(change.gpu_change_percent),
            ];
            cells
                .into_iter()
                .chain(counted)
                .chain([if change.fails { "FAILS" } else { "" }.into()])
                .collect::<Vec<String>>()
        });
        let rows: Vec<_> = [heading.map(String::from).collect()].into_iter().chain(rows).collect();
        let is_used: Vec<_> = (0..rows[0].len())
            .map(|index| index < 5 || rows[1..].iter().any(|row| !row[index].is_empty()))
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
        table.set_width(others.saturating_add(36).max(100));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((if index == 0 { 0 } else { 2 }, 0));
            if index > 0 {
                column
                    .set_constraint(ColumnConstraint::ContentWidth)
                    .set_cell_alignment(CellAlignment::Right);
            }
        }
        writeln!(output, "{}", table.trim_fmt())
    }
}

/// A deep recursion's rows would otherwise grow with the square of its depth.
fn shortened(path: &[&str]) -> String {
    const ENDS: usize = 8;
    match path.len().saturating_sub(2 * ENDS) {
        0 | 1 => path.join(" / "),
        more => {
            let [first, last] = [&path[..ENDS], &path[ENDS + more..]].map(|end| end.join(" / "));
            format!("{first} / ({more} more) / {last}")
        }
    }
}
