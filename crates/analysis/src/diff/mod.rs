//! What changed between two sides, path by path. A side's figure is the median of its runs.

mod page;
mod sample;
mod table;

pub use sample::Threshold;

use crate::event::Number;
use crate::names::{NodeId, Tree};
use crate::profile::{Kernel, Metric, Shown, Subject, SubjectKind};
use crate::table::{OwnedUnit, Unit};
use crate::write::Streamed;
use crate::{Naming, Profile};
use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use sample::{Sample, Verdict, percent};
use serde::Serialize;
use std::io::{self, Write};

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
    node: NodeId,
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
    /// The paths of both sides, or their kernels.
    #[serde(skip)]
    tree: Tree,
    #[serde(skip)]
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
        node: NodeId,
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
            node,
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

fn node_of(kernel: &Kernel, tree: &mut Tree) -> NodeId {
    let label = tree.label("", &kernel.name);
    tree.child(Tree::ROOT, label)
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

        let (mut tree, mut paths) = (Tree::default(), IndexMap::<NodeId, [Found<'_>; 2]>::new());
        tree.naming = Naming::NONE;
        let nodes = Vec::from_iter(
            profiles.iter().map(|one| tree.merge(one.names.tree.clone()).unwrap_or_default()),
        );
        let is_row = |row: &crate::profile::Row<'_>| row.is_match && row.is_range();
        for (profile, nodes) in profiles.iter().zip(&nodes) {
            let kernels = if by_kernel { profile.kernels() } else { Vec::new() };
            let rows = profile.rows().into_iter().filter(is_row).map(|row| nodes[row.node.index()]);
            let all = rows.chain(kernels.iter().map(|kernel| node_of(kernel, &mut tree)));
            all.for_each(|node| _ = paths.entry(node).or_default());
        }
        for (index, ((profile, run), kernels)) in
            profiles.iter().zip(&runs).zip(&kernels).enumerate()
        {
            let rows = profile.all_rows().into_iter().filter(is_row);
            let rows = rows.map(|row| (nodes[index][row.node.index()], row.subject()));
            let kernels =
                kernels.iter().map(|kernel| (node_of(kernel, &mut tree), kernel.subject(profile)));
            for (node, row) in rows.chain(kernels) {
                if let Some(found) = paths.get_mut(&node) {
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
            paths.into_iter().map(|(node, found)| Change::new(node, &found, &gates, threshold));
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
            tree,
            ranges,
            runs: Runs { before: sides[0].len(), after: sides[1].len() },
            by_kernel,
            metric: name,
        })
    }

    /// Writes the JSON. A path is made only as it is written, since all of a recursion's grow with the square of its depth.
    pub fn write_json(&self, output: &mut dyn Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Row<'a> {
            path: Vec<&'a str>,
            domain: &'a str,
            #[serde(flatten)]
            change: &'a Change,
        }
        #[derive(Serialize)]
        struct All<'a, R> {
            ranges: R,
            #[serde(flatten)]
            rest: &'a Diff,
        }
        let rows = || {
            self.ranges.iter().map(|change| Row {
                path: self.tree.path(change.node),
                domain: &self.tree.label_of(change.node).domain,
                change,
            })
        };
        serde_json::to_writer_pretty(&mut *output, &All { ranges: Streamed(rows), rest: self })?;
        writeln!(output)
    }

    /// Of a range or a kernel.
    fn name(&self, change: &Change) -> String {
        self.tree.label_of(change.node).name.to_string()
    }

    /// How many paths are over the threshold.
    pub fn failures(&self) -> usize {
        self.failures
    }
}
