//! What changed between two sides, row by row, and whether that fails a build.

mod comparable;
mod estimate;
mod explain;
mod judge;
mod page;
mod row;
mod sample;
mod sequential;
mod table;
mod whole;

pub use judge::{Judge, Threshold};
pub use sequential::Verdict;

use crate::names::{NodeId, Tree};
use crate::profile::{Listing, Metric};
use crate::table::OwnedUnit;
use crate::write::Streamed;
use crate::{Profile, View};
use anyhow::{Result, ensure};
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::{Either, Itertools};
use judge::Order;
use row::{Cells, Change, Columns};
use serde::Serialize;
use std::io::{self, Write};

/// A range whose own time has less than this part of a growth does not explain it.
const SPREAD: f64 = 0.2;

/// What is asked of a comparison.
#[derive(Clone, Default)]
pub struct Asked {
    /// What has a row.
    pub listing: Listing,
    /// The column to compare and judge, in place of the time on the host and on the GPU.
    pub metric: Option<String>,
    /// With no threshold, nothing is judged.
    pub threshold: Option<Threshold>,
    /// Whether the runs were taken in pairs, each in a random order.
    pub is_paired: bool,
    /// Whether text has also the rows with small changes.
    pub shows_all: bool,
}

#[derive(Serialize)]
struct Runs {
    before: usize,
    after: usize,
}

/// A comparison. Its rows have the causes of failures first, and then the largest changes of own time.
#[derive(Serialize)]
pub struct Diff {
    #[serde(skip)]
    judge: Judge,
    #[serde(skip)]
    ranges: Vec<Change>,
    /// The rows that the filter leaves out, which are parts of the whole all the same.
    #[serde(skip)]
    hidden: Vec<Change>,
    verdict: Option<Verdict>,
    failures: usize,
    /// The verdict on the elapsed time, or on the sum of the rows.
    #[serde(skip)]
    of_whole: Option<Verdict>,
    runs: Runs,
    /// None unless the runs were taken in turns.
    pairs: Option<usize>,
    whole: Vec<whole::Figure>,
    by_kernel: bool,
    /// The column that the table shows.
    metric: String,
    #[serde(skip)]
    unit: OwnedUnit,
    /// Whether that column was asked for.
    #[serde(skip)]
    has_column: bool,
    #[serde(skip)]
    threshold: Option<Threshold>,
    #[serde(skip)]
    order: Order,
    #[serde(skip)]
    differences: Vec<(&'static str, [String; 2])>,
    #[serde(skip)]
    outside_gpu_change: Option<f64>,
    #[serde(skip)]
    shows_all: bool,
}

/// The runs are in turns if, in the order of their starts, each pair of runs has one run of each side.
fn order(sides: [&[Profile]; 2]) -> Order {
    let starts = (0..2)
        .flat_map(|side| sides[side].iter().map(move |run| (run.analyses.elapsed.first(), side)));
    let starts = Vec::from_iter(starts.sorted());
    let is_pair = |two: &[(Option<u64>, usize)]| matches!(two, [(Some(a), one), (Some(b), other)] if one != other && a < b);
    if starts.len() > 2 && starts.chunks(2).all(is_pair) {
        Order::InTurns
    } else {
        Order::OneSideFirst
    }
}

impl Asked {
    /// Gives every run the listing. Runs without ranges are compared by kernel.
    pub fn arrange<'a>(&self, runs: impl IntoIterator<Item = &'a mut Profile>) -> Result<()> {
        let mut runs = Vec::from_iter(runs);
        let by_kernel =
            runs.iter().all(|run| !run.has_ranges()) && runs.iter().any(|run| run.lists_kernels());
        let listing = if by_kernel { Listing::Kernels } else { self.listing };
        runs.iter_mut().try_for_each(|run| run.arrange(View { listing, ..View::default() }))
    }
}

impl Diff {
    /// The runs have been [arranged](Asked::arrange). A row is compared if it passes the filter in any run.
    pub fn new(sides: [&[Profile]; 2], asked: &Asked) -> Result<Self> {
        let runs = || (0..2).flat_map(|side| sides[side].iter().map(move |run| (side, run)));
        let listing = runs().next().map_or(asked.listing, |(_, run)| run.view.listing);
        let by_kernel = listing == Listing::Kernels;
        let shown = Vec::from_iter(runs().map(|(_, run)| run.shown()));
        let metrics = Vec::from_iter(
            shown.iter().map(|it| if by_kernel { Metric::of_kernels(it) } else { Metric::all(it) }),
        );
        let all =
            Vec::from_iter(metrics.iter().flatten().unique_by(|metric| &metric.name).cloned());
        let [usual, gpu, own_gpu] = match listing {
            Listing::Kernels => ["gpu_ns"; 3],
            Listing::Flat => ["self_ns", "gpu_self_ns", "gpu_self_ns"],
            Listing::Tree | Listing::Why => ["total_ns", "gpu_ns", "gpu_self_ns"],
        };
        let metric = Metric::find(&all, asked.metric.as_deref().unwrap_or(usual))?;
        let column = asked.metric.as_ref().map(|_| (&*metric.name, metric.unit));
        comparable::filter(sides)?;
        if asked.threshold.is_some() {
            comparable::runs(sides, column.is_none())?;
        }

        let mut judge =
            Judge::new(asked.threshold.unwrap_or(Threshold { percent: 0.0, floor_ns: 0 }), column);
        // Only `compare` knows that both sides are whole runs of one task.
        let is_whole = runs()
            .all(|(_, run)| run.selection.is_none() && run.filter == crate::Filter::default());
        judge.judges_elapsed =
            asked.is_paired && is_whole && column.is_none() && listing == Listing::Tree;
        let counters = Vec::from_iter(
            shown.iter().flatten().unique_by(|counter| counter.name).map(|it| it.name),
        );
        let columns = Columns { names: [&metric.name, gpu, own_gpu], counters };
        let mut rows = IndexMap::<NodeId, ([Vec<Cells>; 2], bool)>::new();
        for ((side, run), metrics) in runs().zip(&metrics) {
            let cells = columns.reader(metrics);
            run.each_row(&mut judge.tree, |node, row, is_chosen| {
                let (found, is_any_chosen) = rows.entry(node).or_default();
                found[side].push(cells(&row));
                *is_any_chosen |= is_chosen;
            });
            if asked.threshold.is_some() {
                judge.add_run(side, run);
            }
        }
        let (ranges, hidden): (Vec<_>, _) =
            rows.into_iter().partition_map(|(node, (found, is_chosen))| {
                (if is_chosen { Either::Left } else { Either::Right })(Change::new(
                    node, &found, &columns,
                ))
            });
        ensure!(
            column.is_none() || ranges.iter().any(|row| row.metrics().iter().all(Option::is_some)),
            "no path has {} on both sides; `rangemark report --columns` shows what each has",
            metric.name
        );
        let order = if asked.is_paired { Order::Random } else { order(sides) };
        let mut diff = Self {
            judge,
            ranges,
            hidden,
            verdict: None,
            failures: 0,
            of_whole: None,
            runs: Runs { before: sides[0].len(), after: sides[1].len() },
            pairs: (order != Order::OneSideFirst).then(|| sides[0].len().min(sides[1].len())),
            whole: whole::figures(sides),
            by_kernel,
            metric: metric.name.to_string(),
            unit: OwnedUnit::new(metric.unit),
            has_column: column.is_some(),
            threshold: asked.threshold,
            order,
            differences: whole::differences(sides),
            outside_gpu_change: whole::outside_gpu_change(sides),
            shows_all: asked.shows_all || runs().any(|(_, run)| run.filter.top.is_some()),
        };
        asked.threshold.map(|threshold| diff.give_verdicts(threshold)).transpose()?;
        diff.sort();
        Ok(diff)
    }

    fn give_verdicts(&mut self, threshold: Threshold) -> Result<()> {
        (0..self.pairs.unwrap_or(0)).for_each(|pair| self.judge.test_pair(pair));
        let verdicts = self.judge.verdicts(self.order);
        let is_judged = |row: &Change| row.status == "kept" && verdicts.contains_key(&row.node);
        ensure!(
            self.ranges.iter().any(is_judged),
            "nothing was compared: no {} has ended calls on both sides; if names have changed, match them with --rename",
            if self.by_kernel { "kernel" } else { "range" }
        );
        self.of_whole = verdicts.get(&Tree::ROOT).and_then(|both| both[0].max(both[1]));
        self.verdict = verdicts.values().flatten().flatten().copied().max();
        if self.verdict != Some(Verdict::Fail) && !self.has_column {
            comparable::outermost(&self.judge, threshold.percent)?;
        }
        let causes = [0, 1].map(|place| self.causes(&verdicts, place));
        for row in &mut self.ranges {
            let verdict = verdicts.get(&row.node).and_then(|both| both[0].max(both[1]));
            (row.fails, row.undecided) =
                (verdict == Some(Verdict::Fail), verdict == Some(Verdict::Undecided));
            // Where host and GPU time have grown alike, the host has most often waited for the GPU.
            let places = if 2.0 * row.own_change(1) >= row.own_change(0) { [1, 0] } else { [0, 1] };
            row.cause = places.into_iter().find(|&place| causes[place].contains(&row.node));
            row.within_noise = row.undecided
                && row.metric_change_percent.is_some_and(|it| it.abs() > threshold.percent);
        }
        self.failures = self.ranges.iter().filter(|row| row.fails).count();
        Ok(())
    }

    /// How much a row's own time has grown, and its time with its children's.
    fn growth(&self, node: NodeId, place: usize) -> [f64; 2] {
        let parts: [fn(estimate::Three) -> f64; 2] =
            [|it| it.own, |it| it.totals[estimate::WITH_TAIL]];
        parts.map(|part| {
            let sides = self.judge.samples(node, |it| it.times[place].map(part));
            let [before, after] = sides.map(|it| it.map_or(0.0, |it| it.median.to_f64()));
            after - before
        })
    }

    /// For each row that fails in this place, the row in or under it whose own time has grown the most.
    /// If that explains little, the innermost row that fails is its own cause.
    fn causes(
        &self,
        verdicts: &HashMap<NodeId, [Option<Verdict>; 2]>,
        place: usize,
    ) -> foldhash::HashSet<NodeId> {
        let tree = self.tree();
        let fails =
            |node| verdicts.get(&node).is_some_and(|both| both[place] == Some(Verdict::Fail));
        // A column has no own part, so the innermost row that fails is named.
        let depth =
            |node| if self.has_column && fails(node) { tree.lineage(node).count() } else { 0 };
        let mut most = vec![None::<(usize, f64, NodeId)>; tree.len()];
        for Change { node, .. } in &self.ranges {
            most[node.index()] = Some((depth(*node), self.growth(*node, place)[0], *node));
        }
        let (mut causes, mut is_explained) =
            (foldhash::HashSet::default(), vec![false; tree.len()]);
        for node in tree.paths().rev().chain([Tree::ROOT]) {
            let is_elapsed = node == Tree::ROOT && self.judge.judges_elapsed;
            if let Some((_, own, largest)) =
                most[node.index()].filter(|_| fails(node) && !is_elapsed)
            {
                let explains = self.has_column || own >= SPREAD * self.growth(node, place)[1];
                causes.extend(if explains {
                    Some(largest)
                } else {
                    Some(node).filter(|_| !is_explained[node.index()])
                });
                is_explained[node.index()] = true;
            }
            let parent = tree.parent(node).index();
            let both = [most[node.index()], most[parent]].into_iter().flatten();
            most[parent] = both.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
            is_explained[parent] |= is_explained[node.index()];
        }
        causes
    }

    fn sort(&mut self) {
        let size = |row: &Change| match self.has_column {
            true => row
                .metrics()
                .map(|it| it.map_or(0.0, |it| it.median.to_f64()))
                .into_iter()
                .reduce(|a, b| b - a)
                .map_or(0.0, f64::abs),
            false => row.own_change(0).abs().max(row.own_change(1).abs()),
        };
        let rank = |row: &Change| (row.cause.is_some(), row.fails, row.undecided);
        self.ranges.sort_by(|a, b| rank(b).cmp(&rank(a)).then(size(b).total_cmp(&size(a))));
    }

    /// The paths of both sides, or their names or kernels.
    fn tree(&self) -> &Tree {
        &self.judge.tree
    }

    /// Writes the JSON. A path is made only as it is written, since a recursion's paths grow with the square of its depth.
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
            summary: Vec<String>,
            #[serde(flatten)]
            rest: &'a Diff,
        }
        let rows = || {
            self.ranges.iter().map(|change| Row {
                path: self.tree().path(change.node),
                domain: &self.tree().label_of(change.node).domain,
                change,
            })
        };
        let all =
            All { ranges: Streamed(rows), summary: self.sentences(str::to_owned), rest: self };
        serde_json::to_writer_pretty(&mut *output, &all)?;
        writeln!(output)
    }

    /// The name of a range or a kernel.
    fn name(&self, change: &Change) -> String {
        self.tree().label_of(change.node).name.to_string()
    }

    /// None without a threshold.
    pub fn verdict(&self) -> Option<Verdict> {
        self.verdict
    }

    /// Gives the judge back, to go on with more pairs.
    pub fn into_judge(self) -> Judge {
        self.judge
    }
}
