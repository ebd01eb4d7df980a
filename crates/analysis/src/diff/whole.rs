//! Both sides as wholes: their times, their devices' budgets, and what differs between their machines.

use super::sample::Sample;
use crate::Profile;
use crate::analyses::budget::Parts;
use crate::table::Cell;
use itertools::Itertools;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Figure {
    pub(super) name: &'static str,
    #[serde(skip)]
    pub(super) label: &'static str,
    pub(super) before: Option<Sample>,
    pub(super) after: Option<Sample>,
}

impl Figure {
    pub(super) fn sides(&self) -> [Option<Sample>; 2] {
        [self.before, self.after]
    }
}

fn budget(run: &Profile, part: fn(&Parts) -> u64) -> Cell {
    Cell::integer(run.budget.as_ref().ok().filter(|parts| parts.span_ns() > 0).map(part))
}

/// The figures that either side has.
pub(super) fn figures(sides: [&[Profile]; 2]) -> Vec<Figure> {
    type Definition = (&'static str, &'static str, fn(&Profile) -> Cell);
    let all: [Definition; 8] = [
        ("elapsed_ns", "elapsed", |run| Cell::integer(run.analyses.elapsed.ns())),
        ("total_ns", "host time in ranges", |run| {
            Cell::integer(run.has_ranges().then(|| run.whole_ns()))
        }),
        ("mpi_ns", "in MPI", |run| {
            Cell::integer(
                run.coverage
                    .has_mpi
                    .then(|| run.own_sums().map(|own| own.mpi_ns).fold(0, u64::saturating_add)),
            )
        }),
        ("gpu_ns", "GPU time", Profile::all_gpu_ns),
        ("compute_ns", "devices computing", |run| budget(run, |parts| parts.compute_ns)),
        ("exposed_communication_ns", "devices only communicating", |run| {
            budget(run, |parts| parts.exposed_communication_ns)
        }),
        ("exposed_copy_ns", "devices only copying", |run| {
            budget(run, |parts| parts.exposed_copy_ns)
        }),
        ("idle_ns", "devices idle", |run| budget(run, Parts::idle_ns)),
    ];
    let figure = |(name, label, cell): Definition| {
        let [before, after] = sides.map(|runs| Sample::of(runs.iter().map(cell)));
        Figure { name, label, before, after }
    };
    let has_any =
        |figure: &Figure| figure.sides().iter().flatten().any(|it| it.median.to_f64() > 0.0);
    all.into_iter().map(figure).filter(has_any).collect()
}

/// By how many nanoseconds the median GPU time that no range launched has grown. None if no side has ranges.
pub(super) fn outside_gpu_change(sides: [&[Profile]; 2]) -> Option<f64> {
    let ns = |run: &Profile| run.outside_totals().gpu.as_ref().map_or(0, |gpu| gpu.own.ns);
    let [before, after] = sides.map(|runs| crate::median(runs.iter().map(ns)));
    sides
        .iter()
        .copied()
        .flatten()
        .any(Profile::has_ranges)
        .then_some(after? as f64 - before? as f64)
}

/// The facts that differ between the sides, with what each side has.
pub(super) fn differences(sides: [&[Profile]; 2]) -> Vec<(&'static str, [String; 2])> {
    type Fact = (&'static str, fn(&Profile) -> String);
    let facts: [Fact; 3] = [
        ("The devices differ", |run| {
            let names =
                run.usages().into_iter().map(|it| it.name.unwrap_or_else(|| "unnamed".into()));
            let counted =
                names.sorted().dedup_with_count().map(|(count, name)| format!("{count} × {name}"));
            counted.reduce(|a, b| format!("{a}, {b}")).unwrap_or_else(|| "none".into())
        }),
        ("The number of ranks differs", |run| run.job().map_or(1, |job| job.count).to_string()),
        ("The number of processes, whose figures are summed, differs", |run| {
            run.process_count().to_string()
        }),
    ];
    let both =
        |(what, fact): Fact| (what, sides.map(|runs| runs.iter().map(fact).unique().join(" or ")));
    facts
        .into_iter()
        .map(both)
        .filter(|(_, [before, after])| before != after)
        .unique_by(|(_, both)| both.clone())
        .collect()
}
