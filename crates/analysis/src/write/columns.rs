//! Which columns a person is shown, and the text of their cells.

use super::units::{printable, quantity};
use crate::Profile;
use crate::model::{Cell, Group, Listing, Metric, Number, Subject, Unit, Value};

const OF_TREE: &str = "calls open total_ns self_ns share flop_rate byte_rate gpu_ns gpu_wait_ns launches bytes_copied";
const OF_FLAT: &str =
    "calls open total_ns self_ns share mean_ns flop_rate byte_rate gpu_ns gpu_self_ns launches";
const OF_KERNELS: &str = "gpu_ns share launches mean_ns";
const OF_RANKS: &str = "rank_min_ns rank_mean_ns rank_max_ns slowest_rank";
const OF_THREADS: &str = "threads thread_min_ns thread_mean_ns thread_max_ns";

/// Whether a column of zeros would say nothing.
fn is_mostly_zero(metric: &Metric<'_>) -> bool {
    ["open", "gpu_wait_ns", "bytes_copied"].contains(&&*metric.name)
        || metric.name.ends_with(" shared")
}

/// Those that were asked for, or else the usual ones that have a value in some row. The column to
/// sort by is always among them.
pub(super) fn chosen<'a>(
    profile: &Profile,
    listing: Listing,
    all: &'a [Metric<'a>],
    rows: &[Subject<'_>],
) -> Vec<&'a Metric<'a>> {
    let (view, find) = (&profile.view, |name: &str| Metric::find(all, name).ok());
    let asked = view.columns.iter().filter(|_| listing == profile.listing());
    let mut chosen = Vec::from_iter(asked.filter_map(|name| find(name)));
    if chosen.is_empty() {
        let has_threads = rows
            .iter()
            .filter_map(|row| row.totals.thread_spread())
            .any(|spread| spread.count > profile.processes.len() as u64);
        let names = [
            match listing {
                Listing::Kernels => OF_KERNELS,
                Listing::Flat => OF_FLAT,
                Listing::Tree => OF_TREE,
            },
            if profile.job().is_some() { OF_RANKS } else { "" },
            if has_threads { OF_THREADS } else { "" },
        ];
        let named = |name| all.iter().find(|one| one.name == name && one.group != Group::Counter);
        chosen.extend(names.into_iter().flat_map(str::split_whitespace).filter_map(named));
        chosen.extend(
            all.iter().filter(|one| one.group == Group::Counter && !one.name.ends_with(" self")),
        );
        chosen.retain(|metric| {
            let counts = |number: Number| !is_mostly_zero(metric) || number.to_f64() != 0.0;
            rows.iter().any(|row| {
                metric.measured(row).number().is_some_and(counts) && !metric.repeats_total(row)
            })
        });
    }
    let sort = view.sort.as_deref().and_then(find);
    chosen.extend(sort.filter(|sort| chosen.iter().all(|other| other.name != sort.name)));
    chosen
}

/// The name of a range's part for one value of the field that splits it.
pub(super) fn part(key: &str, value: Option<&Value>) -> String {
    value.map_or_else(|| format!("no {key}"), |value| format!("{key} = {value}"))
}

pub(super) fn text(cell: &Cell, unit: Unit<'_>) -> String {
    match cell {
        Cell::Blank => String::new(),
        Cell::Unknown(_) => "n/a".into(),
        Cell::Exact(number) => quantity(*number, unit),
        Cell::AtLeast(number) => format!("≥{}", quantity(*number, unit)),
        Cell::Text(text) => printable(text),
        Cell::Flag(flag) => flag.to_string(),
    }
}

/// A column's heading and its cells. A row without a subject is blank.
pub(super) fn filled<'a>(
    metric: &Metric<'_>,
    rows: impl Iterator<Item = Option<&'a Subject<'a>>>,
) -> Vec<String> {
    let cells = rows.map(|row| match row.map_or(Cell::Blank, |row| metric.measured(row)) {
        Cell::Exact(Number::Integer(0)) if metric.name == "open" => String::new(),
        cell => text(&cell, metric.unit),
    });
    [printable(&metric.heading)].into_iter().chain(cells).collect()
}
