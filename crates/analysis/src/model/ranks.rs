//! How a range's time differs between the ranks of a job, and which ranks are missing.

use super::{Profile, Totals, Tree};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Over the ranks that ended a call of the range.
#[derive(Serialize)]
pub(crate) struct Spread {
    pub(crate) count: usize,
    pub(crate) min_ns: u64,
    pub(crate) mean_ns: u64,
    pub(crate) max_ns: u64,
    pub(crate) slowest: u64,
}

#[derive(Serialize)]
pub(crate) struct Job {
    /// The ranks that have a recording, and how many the job had.
    pub(crate) count: usize,
    pub(crate) expected: u64,
    /// The one with the most time in outermost ranges.
    pub(crate) slowest: Option<u64>,
    pub(crate) missing: Vec<u64>,
    pub(crate) incomplete: Vec<u64>,
}

/// More than any job has.
const MAX_RANKS: u64 = 1 << 21;
/// So that one wrong rank or size cannot make a list of millions.
const MAX_MISSING: usize = 1 << 16;

impl Totals {
    #[inline]
    pub(super) fn add_to_rank(&mut self, rank: u64, ns: u64) {
        let index = match self.ranks.last() {
            Some(&(last, _)) if last == rank => self.ranks.len() - 1,
            _ => self.ranks.binary_search_by_key(&rank, |&(other, _)| other).unwrap_or_else(
                |index| {
                    self.ranks.insert(index, (rank, 0));
                    index
                },
            ),
        };
        self.ranks[index].1 = self.ranks[index].1.saturating_add(ns);
    }

    pub(crate) fn spread(&self) -> Option<Spread> {
        let times = self.ranks.iter().map(|&(_, ns)| ns);
        let &(slowest, max_ns) = self.ranks.iter().rev().max_by_key(|(_, ns)| *ns)?;
        let (count, min_ns) = (self.ranks.len(), times.clone().min()?);
        let mean_ns = (times.map(u128::from).sum::<u128>() / count as u128) as u64;
        Some(Spread { count, min_ns, mean_ns, max_ns, slowest })
    }
}

impl Profile {
    /// None unless the recordings are of a job with several ranks.
    pub(crate) fn job(&self) -> Option<Job> {
        let ranks = |wanted: fn(bool) -> bool| -> BTreeSet<_> {
            self.processes
                .iter()
                .filter(|process| wanted(process.complete))
                .filter_map(|process| process.rank)
                .collect()
        };
        let present = ranks(|_| true);
        let sizes = self.processes.iter().filter_map(|process| process.ranks);
        let expected = sizes.fold(present.last()?.saturating_add(1), u64::max).min(MAX_RANKS);
        let is_job =
            present.len() > 1 || self.processes.iter().any(|process| process.ranks > Some(1));
        is_job.then(|| Job {
            count: present.len(),
            expected,
            slowest: self.slowest_rank(),
            missing: (0..expected)
                .filter(|rank| !present.contains(rank))
                .take(MAX_MISSING)
                .collect(),
            incomplete: ranks(|is_complete| !is_complete).into_iter().collect(),
        })
    }

    fn slowest_rank(&self) -> Option<u64> {
        let mut times = BTreeMap::<u64, u64>::new();
        for node in self.tree.nodes.iter().filter(|node| node.parent == Tree::ROOT) {
            for &(rank, ns) in &node.totals.ranks {
                let sum = times.entry(rank).or_default();
                *sum = sum.saturating_add(ns);
            }
        }
        times.into_iter().rev().max_by_key(|&(_, ns)| ns).map(|(rank, _)| rank)
    }
}
