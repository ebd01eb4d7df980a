//! What changed between two sides, path by path. A side's figure is the median of its runs.

mod page;
mod sample;
mod table;

pub use sample::Threshold;

use crate::Profile;
use crate::event::Number;
use crate::profile::{Kernel, Metric, Shown, Subject, SubjectKind};
use crate::table::{OwnedUnit, Unit};
use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use sample::{Sample, Verdict, percent};
use serde::Serialize;

/// Each name with its domain, outermost first.
type Key = Vec<(String, String)>;

/// One run, and the columns that it has.
struct Run<'a> {
    shown: &'a [Shown<'a>],
    metrics: Vec<Metric<'a>>,
}

/// A path in each run that has it.
type Found<'a> = Vec<(&'a Run<'a>, Subject<'a>)>;

#[derive(Serialize)]
struct Side {
    calls: Option<Number>,
    total_ns: Option<Number>,
    self_ns: Option<Number>,
    /// None unless all of it is known.
    gpu_ns: Option<Number>,
    /// Totals, or null for those that are unavailable.
    counters: IndexMap<String, Option<Number>>,
    runs: usize,
    metric: Option<Sample>,
}

#[derive(Serialize)]
struct Change {
    #[serde(skip)]
    key: Key,
    path: Vec<String>,
    domain: String,
    status: &'static str,
    before: Option<Side>,
    after: Option<Side>,
    /// Of the total time, the GPU time and the metric. None where there was none before.
    change_percent: Option<f64>,
    gpu_change_percent: Option<f64>,
    metric_change_percent: Option<f64>,
    fails: bool,
    within_noise: bool,
}

#[derive(Serialize)]
struct Runs {
    before: usize,
    after: usize,
}

/// The failures first, and then the largest changes.
#[derive(Serialize)]
pub struct Diff {
    ranges: Vec<Change>,
    failures: usize,
    runs: Runs,
    /// Whether the rows are kernels, as neither side has a range.
    by_kernel: bool,
    /// The column that the table shows.
    metric: String,
    #[serde(skip)]
    unit: OwnedUnit,
}

fn sample(found: &Found<'_>, name: &str) -> Option<Sample> {
    Sample::of(found.iter().map(|(run, row)| {
        run.metrics.iter().find(|metric| metric.name == name)?.measured(row).exact()
    }))
}

impl Side {
    fn new(found: &Found<'_>, metric: &str) -> Option<Self> {
        let median = |sample: Option<Sample>| Some(sample?.median);
        let sum = |part: fn(&Subject<'_>) -> u64| {
            median(Sample::of(found.iter().map(|(_, row)| Some(Number::Integer(part(row).into())))))
        };
        let counters = found.first()?.0.shown.iter().map(|counter| counter.name);
        Some(Self {
            calls: sum(|row| row.totals.calls),
            total_ns: sum(|row| row.totals.total_ns),
            self_ns: sum(|row| row.totals.self_ns),
            gpu_ns: median(sample(found, "gpu_ns")),
            counters: counters.map(|name| (name.into(), median(sample(found, name)))).collect(),
            runs: found.len(),
            metric: sample(found, metric),
        })
    }
}

impl Change {
    /// The first of `gates` is the metric.
    fn new(
        key: Key,
        found: &[Found<'_>; 2],
        gates: &[&Metric<'_>],
        threshold: Option<Threshold>,
    ) -> Self {
        let both = |name: &str| Some([sample(&found[0], name)?, sample(&found[1], name)?]);
        let change = |name: &str| percent(both(name)?.map(|side| side.median));
        let verdicts = gates.iter().filter_map(|Metric { name, unit, .. }| {
            Some(threshold?.judge(both(name)?, *unit == Unit::Of("ns"), unit.is_more_better()))
        });
        let verdict = verdicts.max();
        let is_kernel = found.iter().flatten().any(|(_, row)| row.kind == SubjectKind::Kernel);
        let [before, after] = found.each_ref().map(|found| Side::new(found, &gates[0].name));
        Self {
            domain: key.last().map(|(_, domain)| domain.clone()).unwrap_or_default(),
            path: key.iter().map(|(name, _)| name.clone()).collect(),
            key,
            status: match (&before, &after) {
                (None, _) => "new",
                (_, None) => "vanished",
                _ => "kept",
            },
            before,
            after,
            change_percent: change(if is_kernel { "gpu_ns" } else { "total_ns" }),
            gpu_change_percent: change("gpu_ns"),
            metric_change_percent: change(&gates[0].name),
            fails: verdict == Some(Verdict::Fails),
            within_noise: verdict == Some(Verdict::Noise),
        }
    }

    fn sides(&self) -> [Option<&Side>; 2] {
        [self.before.as_ref(), self.after.as_ref()]
    }

    fn metrics(&self) -> [Option<Number>; 2] {
        self.sides().map(|side| Some(side?.metric?.median))
    }
}

fn key_of(kernel: &Kernel) -> Key {
    vec![(kernel.name.clone(), String::new())]
}

/// A run's rows, all of them or those that pass its filter.
fn rows_of<'a>(
    profile: &'a Profile,
    is_filtered: bool,
) -> impl Iterator<Item = (Key, Subject<'a>)> {
    let rows = if is_filtered { profile.rows() } else { profile.all_rows() };
    rows.into_iter().filter(|row| row.is_match && row.is_range()).map(|row| {
        let labels = row.labels().into_iter();
        (
            labels.map(|label| (label.name.to_string(), label.domain.to_string())).collect(),
            row.subject(),
        )
    })
}

impl Diff {
    /// A path is compared if it passes the filter in any run. Without a `metric`, its total time and
    /// its GPU time may fail it.
    pub fn new(
        sides: [&[Profile]; 2],
        metric: Option<&str>,
        threshold: Option<Threshold>,
    ) -> Result<Self> {
        let profiles = Vec::from_iter(sides.into_iter().flatten());
        let by_kernel = profiles.iter().all(|one| !one.has_ranges())
            && profiles.iter().any(|one| one.lists_kernels());
        let shown = Vec::from_iter(profiles.iter().map(|profile| profile.shown()));
        let runs = Vec::from_iter(shown.iter().map(|shown| Run {
            shown,
            metrics: if by_kernel { Metric::of_kernels(shown) } else { Metric::all(shown) },
        }));
        let kernels = Vec::from_iter(
            profiles.iter().map(|one| if by_kernel { one.all_kernels() } else { Vec::new() }),
        );

        let mut paths = IndexMap::<Key, [Found<'_>; 2]>::new();
        for profile in &profiles {
            let kernels = if by_kernel { profile.kernels() } else { Vec::new() };
            let keys = rows_of(profile, true).map(|(key, _)| key).chain(kernels.iter().map(key_of));
            keys.for_each(|key| _ = paths.entry(key).or_default());
        }
        for (index, ((profile, run), kernels)) in
            profiles.iter().zip(&runs).zip(&kernels).enumerate()
        {
            let kernels = kernels.iter().map(|kernel| (key_of(kernel), kernel.subject(profile)));
            for (key, row) in rows_of(profile, false).chain(kernels) {
                if let Some(found) = paths.get_mut(&key) {
                    found[usize::from(index >= sides[0].len())].push((run, row));
                }
            }
        }

        let mut names = IndexSet::new();
        let all = runs.iter().flat_map(|run| &run.metrics).filter(|one| names.insert(&one.name));
        let all = Vec::from_iter(all.cloned());
        let usual = &["total_ns", "gpu_ns"][usize::from(by_kernel)..];
        let gates = metric.as_ref().map_or(usual, std::slice::from_ref).iter();
        let gates = gates.map(|name| Metric::find(&all, name)).collect::<Result<Vec<_>>>()?;
        let changes =
            paths.into_iter().map(|(key, found)| Change::new(key, &found, &gates, threshold));
        let mut ranges = Vec::from_iter(changes);
        let name = gates[0].name.to_string();
        // A gate that can judge nothing must not pass.
        ensure!(
            metric.is_none()
                || ranges.iter().any(|change| change.metrics().iter().all(Option::is_some)),
            "no path has an exact {name} on both sides; `rangemark report --columns` shows what each has"
        );
        let size = |change: &Change| {
            let [before, after] = change.metrics().map(|side| side.map_or(0.0, Number::to_f64));
            (after - before).abs()
        };
        ranges.sort_by(|a, b| b.fails.cmp(&a.fails).then(size(b).total_cmp(&size(a))));
        Ok(Self {
            unit: OwnedUnit::new(gates[0].unit),
            failures: ranges.iter().filter(|change| change.fails).count(),
            ranges,
            runs: Runs { before: sides[0].len(), after: sides[1].len() },
            by_kernel,
            metric: name,
        })
    }

    /// How many paths are over the threshold.
    pub fn failures(&self) -> usize {
        self.failures
    }
}
