//! Each row's verdict: by a sequential test where the runs are in pairs, and else only where it is clear-cut.

use super::estimate::{Estimate, Estimates, MEASURED, TYPICAL, Three};
use super::sample::Sample;
use super::sequential::{Landing, STALL, Sequential, Verdict};
use crate::Profile;
use crate::names::{NodeId, Tree};
use crate::table::Unit;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

/// When a change fails a build.
#[derive(Clone, Copy)]
pub struct Threshold {
    /// A number may get worse by this many percent.
    pub percent: f64,
    /// A time may get worse by any amount while it stays under this floor.
    pub floor_ns: u64,
}

/// How the sides' runs were taken.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// By `rangemark compare`, which goes on until it can decide.
    Random,
    InTurns,
    OneSideFirst,
}

/// With fewer pairs than this, the sequential test may not have had enough to fail a number.
const FEW_PAIRS: usize = 16;
/// A machine's slow spell is not taken to explain a change of this many percent.
const MOST_DRIFT: f64 = 70.0;

/// A row, whether it is on the GPU, and which of its three totals.
type Number = (NodeId, usize, usize);

/// Judges pairs of runs as they come.
pub struct Judge {
    threshold: Threshold,
    /// The column that was asked for, and whether it is a time, and a rate.
    column: Option<String>,
    is_time: bool,
    is_rate: bool,
    /// Whether the root stands for the runs' elapsed time.
    pub(super) judges_elapsed: bool,
    pub(super) tree: Tree,
    pub(super) runs: [Vec<Estimates>; 2],
    tests: IndexMap<Number, Sequential>,
    /// The numbers that have ever been over the floor.
    may_fail: HashSet<Number>,
}

impl Judge {
    pub(super) fn new(threshold: Threshold, column: Option<(&str, Unit<'_>)>) -> Self {
        let mut tree = Tree::default();
        tree.naming = crate::Naming::NONE;
        Self {
            threshold,
            column: column.map(|(name, _)| name.into()),
            is_time: column.is_none_or(|(_, unit)| unit == Unit::Of("ns")),
            is_rate: column.is_some_and(|(_, unit)| unit.is_more_better()),
            judges_elapsed: false,
            tree,
            runs: Default::default(),
            tests: IndexMap::new(),
            may_fail: HashSet::default(),
        }
    }

    pub(super) fn add_run(&mut self, side: usize, run: &Profile) {
        let mut estimates = run.estimates(&mut self.tree, self.column.as_deref());
        if let Some(ns) = run.analyses.elapsed.ns().filter(|_| self.judges_elapsed) {
            let elapsed = Three { totals: [0.0, 0.0, ns as f64], ..Three::default() };
            estimates.insert(
                Tree::ROOT,
                Estimate { times: [Some(elapsed), None], calls: 1, is_chosen: true },
            );
        }
        self.runs[side].push(estimates);
    }

    pub(super) fn floor_ns(&self) -> f64 {
        self.threshold.floor_ns as f64
    }

    fn kinds(&self) -> std::ops::RangeInclusive<usize> {
        (if self.column.is_some() { MEASURED } else { TYPICAL })..=MEASURED
    }

    /// By how many percent a number has got worse.
    fn worsening(&self, [before, after]: [f64; 2]) -> f64 {
        let change = if self.is_rate { before - after } else { after - before };
        if change == 0.0 { 0.0 } else { 100.0 * change / before.abs() }
    }

    fn is_under_floor(&self, after: f64) -> bool {
        self.is_time && after < self.threshold.floor_ns as f64
    }

    /// A lower bound shows only that a number is high.
    fn is_certain(&self, is_over: bool, [before, after]: [bool; 2]) -> bool {
        !if is_over == self.is_rate { after } else { before }
    }

    /// None if a lower bound hides where the pair has landed. A row that one run lacks is judged with its parent.
    fn landing(&self, sides: [Option<Three>; 2], kind: usize) -> Option<Landing> {
        let under = Landing { is_over: false, distance: 0.0 };
        let [Some(before), Some(after)] = sides else { return Some(under) };
        let percent = self.worsening([before.totals[kind], after.totals[kind]]);
        let distance = ((100.0 + percent) / (100.0 + self.threshold.percent)).ln().abs();
        let distance = if distance.is_nan() { f64::INFINITY } else { distance };
        let landing = Landing { is_over: percent > self.threshold.percent, distance };
        // A stall before the change has to weigh as much as a stall after the change, which would be over the floor.
        let is_stall_before = !landing.is_over && distance >= STALL;
        let is_excused = self.is_under_floor(after.totals[kind]) && !is_stall_before;
        let landing = if is_excused { under } else { landing };
        self.is_certain(landing.is_over, [before.at_least, after.at_least]).then_some(landing)
    }

    /// Tests the pair at this place among the runs.
    pub(super) fn test_pair(&mut self, pair: usize) {
        let sides = [&self.runs[0][pair], &self.runs[1][pair]];
        let times = |(node, place, _): Number| sides.map(|run| run.get(&node)?.times[place]);
        for (&node, _) in sides.into_iter().flatten().filter(|(_, estimate)| estimate.is_chosen) {
            for number in self.kinds().flat_map(|kind| [(node, 0, kind), (node, 1, kind)]) {
                if let [Some(_), Some(after)] = times(number) {
                    self.tests.entry(number).or_default();
                    if !self.is_under_floor(after.totals[number.2]) {
                        self.may_fail.insert(number);
                    }
                }
            }
        }
        let landings =
            Vec::from_iter(self.tests.keys().map(|&number| self.landing(times(number), number.2)));
        for (((_, _, kind), test), landing) in self.tests.iter_mut().zip(landings) {
            let is_noisy = *kind == MEASURED && self.column.is_none();
            landing.inspect(|&landing| test.add(landing, self.may_fail.len(), is_noisy));
        }
    }

    /// Adds a pair, and gives the verdict so far.
    pub fn add_pair(&mut self, pair: [&Profile; 2]) -> Verdict {
        (0..2).for_each(|side| self.add_run(side, pair[side]));
        self.test_pair(self.runs[0].len() - 1);
        let worst = |of_elapsed: bool| {
            let tests = self.tests.iter().filter(|(number, _)| {
                (self.judges_elapsed && number.0 == Tree::ROOT) == of_elapsed
            });
            tests.map(|(_, test)| test.verdict).max()
        };
        // An elapsed time that fails waits for the ranges, one of which may be its cause.
        match worst(false).unwrap_or(Verdict::Undecided) {
            Verdict::Pass => worst(true).unwrap_or(Verdict::Pass),
            of_ranges => of_ranges,
        }
    }

    /// How many rows have been decided, and how many there are.
    pub fn progress(&self) -> [usize; 2] {
        let rows = |passes: fn(Verdict) -> bool| {
            let tests = self.tests.iter().filter(|(_, test)| passes(test.verdict));
            HashSet::from_iter(tests.map(|(number, _)| number.0)).len()
        };
        let all = rows(|_| true);
        [all - rows(|verdict| verdict == Verdict::Undecided), all]
    }

    /// One number of a row, over the runs of each side that have it.
    pub(super) fn samples(
        &self,
        node: NodeId,
        number: impl Fn(&Estimate) -> Option<f64>,
    ) -> [Option<Sample>; 2] {
        let each = |runs: &Vec<Estimates>| {
            Sample::of_floats(runs.iter().filter_map(|run| number(run.get(&node)?)))
        };
        self.runs.each_ref().map(each)
    }

    fn totals(&self, (node, place, kind): Number) -> Option<[Sample; 2]> {
        let [before, after] = self.samples(node, |it| Some(it.times[place]?.totals[kind]));
        let at_least = |side: usize| {
            self.runs[side].iter().any(|run| {
                run.get(&node).and_then(|it| it.times[place]).is_some_and(|it| it.at_least)
            })
        };
        Some([
            Sample { at_least: at_least(0), ..before? },
            Sample { at_least: at_least(1), ..after? },
        ])
    }

    /// Judges by the least and the most worsening that the runs' quartiles allow. To fail takes a margin of half that interval.
    fn clear_cut(&self, [least, most]: [f64; 2], at_least: [bool; 2]) -> Verdict {
        let (limit, margin) =
            (self.threshold.percent, if most > least { (most - least) / 2.0 } else { 0.0 });
        match () {
            () if most <= limit && self.is_certain(false, at_least) => Verdict::Pass,
            () if least > limit + margin && self.is_certain(true, at_least) => Verdict::Fail,
            () => Verdict::Undecided,
        }
    }

    /// By how much all rows' typical calls have changed alike, as they do when the machine slows down.
    fn common_factor(&self, nodes: &[NodeId]) -> Option<f64> {
        let ratio = |&node: &NodeId| {
            let [before, after] =
                self.samples(node, |it| Some(it.times[0]?.own / it.calls.max(1) as f64));
            let [own, _] = self.samples(node, |it| Some(it.times[0]?.own));
            (own?.median.to_f64() >= self.threshold.floor_ns.max(1) as f64).then_some(())?;
            Some(after?.median.to_f64() / before?.median.to_f64())
        };
        let ratios =
            Vec::from_iter(nodes.iter().filter_map(ratio).filter(|ratio| ratio.is_normal()));
        // The ratio that has changed least, if all have gone one way.
        let [least, most] = [f64::min, f64::max].map(|pick| ratios.iter().copied().reduce(pick));
        Some(1f64.clamp(least?, most?)).filter(|_| ratios.len() > 1 && self.column.is_none())
    }

    fn without_test(
        &self,
        number: Number,
        order: Order,
        common_factor: Option<f64>,
    ) -> Option<Verdict> {
        let [before, after] = self.totals(number)?;
        let at_least = [before.at_least, after.at_least];
        if self.is_under_floor(after.median.to_f64()) {
            return Some(if after.at_least { Verdict::Undecided } else { Verdict::Pass });
        } else if order == Order::InTurns {
            let total =
                |run: &Estimates| Some(run.get(&number.0)?.times[number.1]?.totals[number.2]);
            let pairs = self.runs[0].iter().zip(&self.runs[1]);
            let changes = pairs.filter_map(|(a, b)| Some(self.worsening([total(a)?, total(b)?])));
            return Some(self.clear_cut(Sample::of_floats(changes)?.quartiles, at_least));
        }
        let bounds = |factor: f64| {
            let both = [[1, 0], [0, 1]]
                .map(|[a, b]| self.worsening([before.quartiles[a], after.quartiles[b] / factor]));
            [both[0].min(both[1]), both[0].max(both[1])]
        };
        let verdict = self.clear_cut(bounds(1.0), at_least);
        let factor = common_factor.filter(|_| number.1 == 0 && bounds(1.0)[0] < MOST_DRIFT);
        let depends_on_drift =
            factor.is_some_and(|factor| self.clear_cut(bounds(factor), at_least) != verdict);
        Some(if depends_on_drift { Verdict::Undecided } else { verdict })
    }

    /// Each row's verdicts on the host and on the GPU, for the rows that both sides have.
    pub(super) fn verdicts(&self, order: Order) -> HashMap<NodeId, [Option<Verdict>; 2]> {
        let all = self.runs.iter().flatten().flatten();
        let chosen =
            HashSet::from_iter(all.clone().filter(|(_, it)| it.is_chosen).map(|(&node, _)| node));
        let has_one_run = self.runs.iter().any(|runs| runs.len() == 1);
        let factor =
            self.common_factor(&Vec::from_iter(HashSet::from_iter(all.map(|(&node, _)| node))));
        let verdict = |number: Number| {
            let tested = self.tests.get(&number).map(|test| test.verdict);
            let verdict = match (order, tested) {
                (Order::Random, _) | (_, Some(Verdict::Pass | Verdict::Fail)) => return tested,
                (Order::InTurns, _) if self.runs[0].len() >= FEW_PAIRS => return tested,
                _ if has_one_run => {
                    return self.without_test(number, order, None).filter(|_| number.2 == MEASURED);
                }
                _ => self.without_test(number, order, factor)?,
            };
            // The other two totals decide where the measured total is too noisy to decide.
            Some(verdict).filter(|&it| {
                it != Verdict::Undecided || number.2 != MEASURED || self.column.is_some()
            })
        };
        let both = |node| {
            [0, 1].map(|place| self.kinds().filter_map(|kind| verdict((node, place, kind))).max())
        };
        chosen
            .into_iter()
            .map(|node| (node, both(node)))
            .filter(|(_, both)| *both != [None; 2])
            .collect()
    }
}
