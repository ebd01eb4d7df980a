//! Which columns a person is shown, and the text of their cells.

use super::units::{listed, printable, quantity};
use crate::Profile;
use crate::event::{Number, Value};
use crate::profile::{Group, Listing, Metric, Subject};
use crate::table::{Cell, Unit};
use itertools::Itertools;

const OF_TREE: &str = "calls open total_ns self_ns share flop_rate byte_rate bound roof_share \
                       mpi_ns gpu_ns gpu_idle_ns gpu_wait_ns launches bytes_copied";
const OF_FLAT: &str = "calls open total_ns self_ns share mean_ns flop_rate byte_rate bound roof_share \
                       mpi_self_ns gpu_ns gpu_self_ns gpu_backward_ns gpu_idle_self_ns launches";
const OF_KERNELS: &str =
    "gpu_ns share launches mean_ns min_ns p50_ns p99_ns max_ns global_size block";
/// The usual columns that a long table gives up so as to be one table, in the order that they are given up.
const SPARE: &str = "bytes_copied byte_rate bound thread_min_ns thread_mean_ns rank_min_ns rank_mean_ns \
                     share threads thread_max_ns mean_ns launches job_flops_per_second rank_max_ns self_ns flop_rate";
const OF_RANKS: &str = "job_flops_per_second rank_min_ns rank_mean_ns rank_max_ns";
const OF_THREADS: &str = "threads thread_min_ns thread_mean_ns thread_max_ns";

/// Whether a column of zeros would say nothing.
fn is_mostly_zero(metric: &Metric<'_>) -> bool {
    ["open", "gpu_wait_ns", "gpu_idle_ns", "gpu_idle_self_ns", "bytes_copied"]
        .contains(&&*metric.name)
        || metric.name.ends_with(" shared")
}

/// Whether copies take a twentieth of the GPU's time.
fn has_much_copying(profile: &Profile) -> bool {
    let each = profile.own_sums().map(|own| own.kernel_and_copy_ns().map(u128::from));
    let [kernel_ns, copy_ns] = each.fold([0; 2], |sum, more| [sum[0] + more[0], sum[1] + more[1]]);
    20 * copy_ns >= kernel_ns + copy_ns
}

/// Takes out the usual column that is least missed. False if there is none.
pub(super) fn spare_one(profile: &Profile, chosen: &mut Vec<&Metric<'_>>) -> bool {
    let is_sort = |metric: &Metric<'_>| {
        profile
            .view
            .sort
            .as_ref()
            .is_some_and(|name| Metric::find(std::slice::from_ref(metric), name).is_ok())
    };
    let mut spare = SPARE.split_whitespace().filter(|_| profile.view.columns.is_empty());
    let place =
        spare.find_map(|name| chosen.iter().position(|one| one.name == name && !is_sort(one)));
    place.map(|place| chosen.remove(place)).is_some()
}

/// The columns that were asked for, or else the usual ones that have a value in some row. The column to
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
            .any(|spread| spread.count > profile.coverage.processes.len() as u64);
        let names = [
            match listing {
                Listing::Kernels => OF_KERNELS,
                Listing::Flat => OF_FLAT,
                Listing::Tree | Listing::Why => OF_TREE,
            },
            if profile.job().is_some_and(|job| job.count > 1) { OF_RANKS } else { "" },
            if has_threads { OF_THREADS } else { "" },
        ];
        // A rate that is the host's for certain says so.
        let is_host_only = !profile.coverage.is_traced && profile.unseen_work().is_none();
        let named = |name| {
            let name = match name {
                "flop_rate" if is_host_only => "flops_per_second",
                "byte_rate" if is_host_only => "bytes_per_second",
                // These columns make room for MPI's time.
                "rank_mean_ns" | "share" if profile.coverage.has_mpi => return None,
                "bytes_copied" if !has_much_copying(profile) => return None,
                other => other,
            };
            all.iter().find(|one| one.name == name && one.group != Group::Counter)
        };
        chosen.extend(names.into_iter().flat_map(str::split_whitespace).filter_map(named));
        chosen.extend(
            all.iter().filter(|one| one.group == Group::Counter && !one.name.ends_with(" self")),
        );
        chosen.retain(|metric| {
            let counts = |number: Number| !is_mostly_zero(metric) || number.to_f64() != 0.0;
            rows.iter().any(|row| match metric.measured(row) {
                Cell::Text(_) | Cell::Size(_) => metric.group != Group::Counter,
                cell => cell.number().is_some_and(counts) && !metric.repeats_total(row),
            })
        });
    }
    let sort = view.sort.as_deref().and_then(find);
    if let Some(sort) = sort.filter(|sort| chosen.iter().all(|other| other.name != sort.name)) {
        // Where the usual columns fill the table, the last column would go into a second table.
        chosen
            .insert(if view.columns.is_empty() { chosen.len().min(1) } else { chosen.len() }, sort);
    }
    chosen
}

/// The name of a range's part for one value of the field that splits it.
pub(super) fn part(key: &str, value: Option<&Value>) -> String {
    value.map_or_else(|| format!("no {key}"), |value| format!("{key} = {value}"))
}

pub(crate) fn text(cell: &Cell, unit: Unit<'_>) -> String {
    match cell {
        Cell::Blank => String::new(),
        Cell::Unknown(_) => "n/a".into(),
        Cell::Exact(number) => quantity(*number, unit),
        Cell::AtLeast(number) => format!("≥{}", quantity(*number, unit)),
        Cell::Text(text) => printable(text),
        Cell::Flag(flag) => flag.to_string(),
        Cell::Path(names) => printable(&names.join(" / ")),
        Cell::Ranks(ranks) => listed(ranks, 0),
        Cell::Size(size) => {
            let axes = size.iter().rposition(|&along| along > 1).unwrap_or(0) + 1;
            size[..axes].iter().join("×")
        }
        Cell::Fields(fields) => {
            printable(&fields.iter().map(|(key, value)| format!("{key} = {value}")).join(", "))
        }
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
