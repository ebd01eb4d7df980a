//! A job's ranks: which is late, and which are missing.

use super::{Late, Profile};
use crate::names::Tree;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
pub(crate) struct Job {
    /// The ranks that have a recording, and how many the job had.
    pub(crate) count: usize,
    pub(crate) expected: u64,
    /// The rank with the most time in outermost ranges, waiting included. Only the JSON has it.
    slowest: Option<u64>,
    pub(crate) late: Option<LateRank>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) late_reason: Option<&'static str>,
    pub(crate) missing: Vec<u64>,
    pub(crate) incomplete: Vec<u64>,
    /// If the recordings are of several jobs: the ranks that each one lacks, in the jobs' order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) missing_by_run: Vec<Vec<u64>>,
}

#[derive(Serialize)]
pub(crate) struct LateRank {
    pub(crate) rank: u64,
    pub(crate) path: Option<Vec<String>>,
    pub(crate) excess_ns: u64,
}

/// More ranks than any job has.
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
            late: self.late_rank().ok().map(|Late { rank, excess_ns, place, .. }| {
                let path = place.map(|place| self.names.tree.path(place.node));
                LateRank {
                    rank,
                    path: path.map(|path| path.into_iter().map(Into::into).collect()),
                    excess_ns,
                }
            }),
            late_reason: self.late_rank().err(),
            missing: (0..expected)
                .filter(|rank| !present.contains(rank))
                .take(MAX_MISSING)
                .collect(),
            missing_by_run: self.missing_by_run(),
            incomplete: ranks(|is_complete| !is_complete).into_iter().collect(),
        })
    }

    fn missing_by_run(&self) -> Vec<Vec<u64>> {
        let mut runs = BTreeMap::<usize, (BTreeSet<u64>, u64)>::new();
        for process in &self.coverage.processes {
            let Some(rank) = process.rank else { continue };
            let (present, size) = runs.entry(process.run).or_default();
            present.insert(rank);
            *size =
                process.ranks.unwrap_or(0).max(rank.saturating_add(1)).max(*size).min(MAX_RANKS);
        }
        let missing = runs.values().map(|(present, size)| {
            (0..*size).filter(|rank| !present.contains(rank)).take(MAX_MISSING).collect()
        });
        // Files of totals have no runs, so the parts of one job may look like two jobs.
        let ranks = || runs.values().flat_map(|(present, _)| present);
        let has_twins = ranks().count() > BTreeSet::from_iter(ranks()).len();
        missing.filter(|_| has_twins).collect()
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
