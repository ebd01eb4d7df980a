//! A job's ranks: which is the slowest, and which are missing.

use super::Profile;
use crate::names::Tree;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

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

impl Profile {
    /// None unless the recordings are of a job with several ranks.
    pub(crate) fn job(&self) -> Option<Job> {
        let ranks = |wanted: fn(bool) -> bool| -> BTreeSet<_> {
            self.coverage
                .processes
                .iter()
                .filter(|process| wanted(process.complete))
                .filter_map(|process| process.rank)
                .collect()
        };
        let present = ranks(|_| true);
        let sizes = self.coverage.processes.iter().filter_map(|process| process.ranks);
        let expected = sizes.fold(present.last()?.saturating_add(1), u64::max).min(MAX_RANKS);
        let is_job = present.len() > 1
            || self.coverage.processes.iter().any(|process| process.ranks > Some(1));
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
        let tree = &self.names.tree;
        for node in tree.paths().filter(|&node| tree.parent(node) == Tree::ROOT) {
            for &(rank, ns) in &self.totals(node).ranks.0 {
                let sum = times.entry(rank).or_default();
                *sum = sum.saturating_add(ns);
            }
        }
        times.into_iter().rev().max_by_key(|&(_, ns)| ns).map(|(rank, _)| rank)
    }
}
