//! How much of a process's elapsed time each path takes, where threads work at once.
//!
//! Each instant is divided evenly between the threads that work during it. So 400 ms on eight threads
//! weigh less than 100 ms in which one thread works alone. A call whose children run, on any thread, is not working.
//!
//! Threads are read one after another, so their calls have to be kept. Of many calls, only those are kept that
//! span a line of a grid in time, which gets coarser as the calls get more. The results are then estimates.

use super::{Analysis, Context};
use crate::event::{Event, Origin};
use crate::names::{NodeId, Places, Tree};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Up to this many stays are exact. After them the lines are about a microsecond apart, or more.
const EXACT_STAYS: usize = 1 << 8;
const MICROSECOND_SHIFT: u32 = 10;
/// So many stays are no reason for a coarser grid.
const FEW_STAYS: usize = 1 << 12;
/// Many threads need more stays for this many lines, but get no more than `MOST_STAYS`.
const LINES: u64 = 1 << 10;
const MOST_STAYS: usize = 1 << 17;

/// A call, or one poll or entry of a call, from one line of the grid to another.
struct Stay {
    process: usize,
    thread: u32,
    node: NodeId,
    lines: [u64; 2],
    /// A call that the selection leaves out has no weight, but its thread worked and its parent waited.
    is_skipped: bool,
}

/// The total time of a path's stays; the part of that time in which no child ran; and that part again, with each
/// instant divided by the threads that worked.
type Weights<T> = [T; 3];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Overlap {
    /// By node. The root has the sum of all paths.
    weights: Vec<Weights<u64>>,
    /// By node: the self time of the calls that are known only in sums.
    summed_ns: Vec<u64>,
    /// By node: the time of the children that are known only in sums, or that ran in another process.
    unplaced_children_ns: Vec<u64>,
    #[serde(skip)]
    stays: Vec<Stay>,
    /// The grid's lines are 2 to this power apart.
    #[serde(skip)]
    shift: u32,
    /// How many stays were left when the grid last got coarser.
    #[serde(skip)]
    kept: usize,
}

/// One path at the line that a sweep has reached.
#[derive(Clone, Copy, Default)]
struct Level {
    stays: i64,
    skipped: i64,
    childrens_stays: i64,
    /// The sweep's time, and its divided time, when the path's weights were last brought up to date.
    since: [f64; 2],
    weights: Weights<f64>,
}

impl Level {
    fn working(&self) -> i64 {
        (self.stays - self.childrens_stays).max(0)
    }
}

fn add_at(sums: &mut Vec<u64>, node: NodeId, ns: u64) {
    crate::add(crate::slot(sums, node.index()), ns);
}

impl Overlap {
    /// What `ns`, a path's working time, take of the elapsed time. Calls in sums count in full, and so does a little overlap.
    pub(crate) fn part_ns(&self, node: NodeId, ns: u64) -> u64 {
        let summed_ns = self.summed_ns.get(node.index()).map_or(0, |&summed| summed.min(ns));
        match self.share(node) {
            share @ 0.0..0.95 => summed_ns + ((ns - summed_ns) as f64 * share) as u64,
            _ => ns,
        }
    }

    /// From 0 to 1. A path with no stay gets the mean of all paths.
    fn share(&self, node: NodeId) -> f64 {
        self.ratio(node, [2, 1]).or_else(|| self.ratio(Tree::ROOT, [2, 1])).unwrap_or(1.0)
    }

    /// The part of a path's total time in which none of its children ran on any thread.
    /// None if it is not known when the children ran.
    pub(crate) fn working_part(&self, node: NodeId) -> Option<f64> {
        let unplaced_ns = self.unplaced_children_ns.get(node.index()).copied().unwrap_or(0);
        self.ratio(node, [1, 0]).filter(|_| unplaced_ns <= self.weights[node.index()][0] / 20)
    }

    fn ratio(&self, node: NodeId, [part, whole]: [usize; 2]) -> Option<f64> {
        let weights = self.weights.get(node.index()).filter(|weights| weights[whole] > 0)?;
        Some(weights[part] as f64 / weights[whole] as f64)
    }

    fn add(&mut self, node: NodeId, more: Weights<u64>) {
        let sums = crate::slot(&mut self.weights, node.index());
        sums.iter_mut().zip(more).for_each(|(sum, more)| crate::add(sum, more));
    }

    #[inline(always)]
    fn note(
        &mut self,
        origin: &Origin,
        node: NodeId,
        (thread, start): (u32, u64),
        ns: u64,
        is_skipped: bool,
    ) {
        let end = start.saturating_add(ns);
        if (start ^ end) >> self.shift != 0 && origin.pass == 0 {
            let lines = [start >> self.shift, end >> self.shift];
            self.keep(Stay { process: origin.number, thread, node, lines, is_skipped });
        }
    }

    #[inline(never)]
    fn keep(&mut self, stay: Stay) {
        self.stays.push(stay);
        if self.shift == 0 && self.stays.len() > EXACT_STAYS {
            self.coarsen(MICROSECOND_SHIFT);
        }
        if self.stays.len() < 2 * self.kept.max(FEW_STAYS) {
            return;
        }
        let lines = self.stays.iter().flat_map(|stay| stay.lines).minmax().into_option();
        let mut lines = lines.map_or(0, |(first, last)| last - first);
        while self.shift < u64::BITS - 1
            && self.stays.len() > if lines > LINES { FEW_STAYS } else { MOST_STAYS }
        {
            self.coarsen(1);
            lines /= 2;
        }
        self.kept = self.stays.len();
    }

    fn coarsen(&mut self, shift: u32) {
        self.shift += shift;
        self.stays.retain_mut(|Stay { lines, .. }| {
            *lines = lines.map(|line| line >> shift);
            lines[0] < lines[1]
        });
    }

    /// Sweeps over the edges of the stays, one process after another.
    fn weigh(&mut self, tree: &Tree) {
        let stays = std::mem::take(&mut self.stays);
        let edges = stays.iter().flat_map(|stay| [(stay, 0), (stay, 1)]);
        let edges = edges.sorted_unstable_by_key(|&(stay, edge)| (stay.process, stay.lines[edge]));
        let mut levels = vec![Level::default(); tree.len()];
        let mut depths = HashMap::<u32, i64>::default();
        let (mut now, mut line, mut working, mut threads) = ([0.0; 2], 0, 0, 0);
        for (stay, edge) in edges {
            // Ranges that nest on one thread need not be parent and child, so paths alone may count too many.
            if let busy @ 1.. = i64::min(working, threads) {
                let ns = ((stay.lines[edge] - line) << self.shift) as f64;
                now = [now[0] + ns, now[1] + ns / busy as f64];
            }
            line = stay.lines[edge];
            let step = [1, -1][edge];
            let depth = depths.entry(stay.thread).or_default();
            threads += i64::from(*depth + step > 0) - i64::from(*depth > 0);
            *depth += step;
            for (node, own, childs) in [(stay.node, step, 0), (tree.parent(stay.node), 0, step)] {
                let level = &mut levels[node.index()];
                let [ns, divided] = [0, 1].map(|kind| now[kind] - level.since[kind]);
                let stays = (level.stays - level.skipped) as f64;
                let before = level.working() as f64 * stays / level.stays.max(1) as f64;
                let more = [stays * ns, before * ns, before * divided];
                level.weights.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
                working -= level.working();
                (level.stays, level.since) = (level.stays + own, now);
                level.childrens_stays += childs;
                level.skipped += own * i64::from(stay.is_skipped);
                working += level.working();
            }
        }
        let present = HashSet::from_iter(stays.iter().map(|stay| (stay.process, stay.node)));
        for Stay { process, node, lines: [start, end], .. } in stays {
            if !present.contains(&(process, tree.parent(node))) {
                add_at(
                    &mut self.unplaced_children_ns,
                    tree.parent(node),
                    (end - start) << self.shift,
                );
            }
        }
        for node in tree.paths() {
            let weights = levels[node.index()].weights.map(|ns| ns.round() as u64);
            [node, Tree::ROOT].into_iter().for_each(|node| self.add(node, weights));
        }
    }
}

impl Analysis for Overlap {
    #[inline(always)]
    fn on_duration(&mut self, origin: &Origin, node: NodeId, start: (u32, u64), ns: u64) {
        self.note(origin, node, start, ns, false);
    }

    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, Context { origin, names, .. }: &mut Context<'_>) {
        match *event {
            Event::Poll { node, start, ns } => self.note(origin, node, start, ns, false),
            Event::Call(node, call) | Event::SkippedCall(node, call)
                if !call.is_started && call.polled_ns.is_none() =>
            {
                let is_skipped = matches!(event, Event::SkippedCall(..));
                self.note(origin, node, call.start, call.total_ns, is_skipped)
            }
            Event::Sums(node, sums, None) if origin.pass == 0 => {
                add_at(&mut self.summed_ns, node, sums.self_ns);
                add_at(&mut self.unplaced_children_ns, names.tree.parent(node), sums.total_ns);
            }
            Event::Done => self.weigh(&names.tree),
            _ => {}
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        for (index, more) in other.weights.into_iter().enumerate() {
            self.add(*places.nodes().get(index)?, more);
        }
        for (ours, theirs) in [
            (&mut self.summed_ns, other.summed_ns),
            (&mut self.unplaced_children_ns, other.unplaced_children_ns),
        ] {
            for (index, ns) in theirs.into_iter().enumerate() {
                add_at(ours, *places.nodes().get(index)?, ns);
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use crate::analyses::testing::{Script, merged};
    use crate::event::{Call, Event};

    /// In each round, the main thread works alone for 3 units and then waits for 1 unit, while new threads work.
    fn shares(rounds: u64, workers: u32) -> [f64; 3] {
        const UNIT: u64 = 10_008;
        let mut script = Script::default();
        let nodes = ["step", "step/block"].map(|path| script.node(path));
        for round in 0..rounds {
            let [start, fork, end] = [0, 3, 4].map(|units| (4 * round + units) * UNIT);
            script.call("step", [start, end]);
            for worker in 0..workers {
                let start = (2 + round as u32 * workers + worker, fork);
                script.emit(Event::Call(nodes[1], &Call { start, ..Script::call_at([fork, end]) }));
            }
        }
        let overlap = merged([script]).analyses.overlap;
        let of_block = overlap.share(nodes[1]) * f64::from(workers);
        [overlap.working_part(nodes[0]).unwrap(), overlap.share(nodes[0]), of_block]
    }

    #[test]
    fn an_instant_is_divided_between_the_threads_that_work_and_a_parent_that_waits_is_not_one() {
        assert_eq!(shares(10, 8), [0.75, 1.0, 1.0]);
    }

    #[test]
    fn the_grid_gives_nearly_the_exact_shares_of_many_calls_and_of_many_threads() {
        for (rounds, workers) in [(100_000, 2), (20_000, 8), (2_000, 256)] {
            let found = shares(rounds, workers);
            let is_near = found.iter().zip([0.75, 1.0, 1.0]).all(|(a, b)| (a - b).abs() < 0.03);
            assert!(is_near, "{workers} workers: {found:?}");
        }
    }

    #[test]
    fn processes_that_are_read_together_do_not_share_their_time() {
        let mut script = Script::default();
        script.call("solve", [0, 50]);
        script.origin.number = script.feed.names.next_process();
        let node = script.node("solve");
        script.emit(Event::Call(node, &Call { start: (7, 0), ..Script::call_at([0, 50]) }));
        assert_eq!(merged([script]).analyses.overlap.share(node), 1.0);
    }
}
