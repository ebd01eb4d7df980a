//! Why two sides cannot be judged. A gate must not pass what it has not compared.

use super::estimate::MEASURED;
use super::judge::Judge;
use crate::names::{NodeId, Tree};
use crate::profile::Listing;
use crate::write::{duration, listed, printable};
use crate::{Filter, Profile};
use anyhow::{Result, bail, ensure};
use std::collections::BTreeSet;

/// Each run, with its side's name and its number.
fn each(sides: [&[Profile]; 2]) -> impl Iterator<Item = (String, &Profile)> {
    let named = sides.into_iter().zip(["before", "after"]);
    named.flat_map(|(runs, side)| {
        runs.iter().zip(1..).map(move |(run, number)| (format!("run {number} {side}"), run))
    })
}

fn ranks(run: &Profile) -> Vec<u64> {
    BTreeSet::from_iter(run.coverage.processes.iter().filter_map(|it| it.rank))
        .into_iter()
        .collect()
}

/// Checks that the runs are whole, and of like jobs.
pub(super) fn runs(sides: [&[Profile]; 2], judges_gpu: bool) -> Result<()> {
    let incomplete =
        |run: &Profile| run.coverage.processes.iter().filter(|it| !it.complete).count();
    let least = each(sides).map(|(_, run)| incomplete(run)).min().unwrap_or(0);
    let Some((first_name, first)) = each(sides).next() else { bail!("there is no run") };
    for (name, run) in each(sides) {
        // Workers that leave by `_exit` in every run are no crash.
        let is_cut_off = incomplete(run) == run.coverage.processes.len()
            && run.analyses.totals.by_node.iter().any(|totals| totals.open > 0);
        let mut reasons = run.coverage.processes.iter().filter_map(|it| it.reason.as_deref());
        let is_fault = |reason: &&str| {
            incomplete(run) > least || is_cut_off || *reason != crate::coverage::NO_EXIT
        };
        if let Some(reason) = reasons.find(is_fault) {
            bail!("{name} is incomplete, as after a crash: {}", printable(reason));
        }
        ensure!(
            !run.coverage.has_summed_runs,
            "{name} is an old totals file that sums several runs; export its recordings again"
        );
        let (theirs, own) = (ranks(first), ranks(run));
        let described =
            |ranks: &[u64]| if ranks.is_empty() { "none".into() } else { listed(ranks, 0) };
        ensure!(
            own == theirs || own.len().max(theirs.len()) <= 1,
            "the ranks differ: {first_name} has {}, and {name} has {}",
            described(&theirs),
            described(&own)
        );
        ensure!(
            !judges_gpu || run.coverage.is_traced == first.coverage.is_traced,
            "only one of {first_name} and {name} has GPU work; record both with --gpu, or judge the host with --metric total"
        );
    }
    let open = |run: &Profile| run.names.tree.paths().find(|&node| run.totals(node).open > 0);
    let unended =
        sides[1].first().and_then(|run| Some(run.names.tree.path(open(run)?).join(" / ")));
    if let Some(path) = unended.filter(|_| {
        sides[1].iter().all(|run| open(run).is_some())
            && sides[0].iter().all(|run| open(run).is_none())
    }) {
        bail!("a call of {path:?} never ends after the change, so its time is not known");
    }
    let [before, after] = sides.map(|runs| runs.iter().map(Profile::process_count));
    let (before, after) = (before.min().unwrap_or(0), after.max().unwrap_or(0));
    ensure!(after >= before, "processes are missing: a run has {before} before and {after} after");
    Ok(())
}

/// Checks that each text of the filter matches something.
pub(super) fn filter(sides: [&[Profile]; 2]) -> Result<()> {
    let Some((_, first)) = each(sides).next() else { return Ok(()) };
    let Filter { domains, names, within, .. } = &first.filter;
    for (option, texts) in [("domain", domains), ("name", names), ("within", within)] {
        for text in texts {
            let mut one = Filter::default();
            *(if option == "domain" { &mut one.domains } else { &mut one.names }) =
                vec![text.clone()];
            let matches = |run: &Profile| match (run.view.listing, option) {
                (Listing::Kernels, "name") => {
                    run.all_kernels().iter().any(|it| one.has_name(&it.name))
                }
                _ => {
                    run.names.tree.paths().any(|node| one.has_label(run.names.tree.label_of(node)))
                }
            };
            ensure!(
                each(sides).any(|(_, run)| matches(run)),
                "nothing was compared: --{option} {text:?} matches nothing"
            );
        }
    }
    Ok(())
}

/// A path that only one side has is judged with its parent. An outermost path has no parent.
pub(super) fn outermost(judge: &Judge, percent: f64) -> Result<()> {
    let tree = &judge.tree;
    let is_chosen = |node: NodeId| {
        judge.runs.iter().flatten().any(|run| run.get(&node).is_some_and(|it| it.is_chosen))
    };
    let ns = |node| {
        judge
            .samples(node, |it| Some(it.times[0]?.totals[MEASURED]))
            .map(|it| Some(it?.median.to_f64()))
    };
    let has_time = Vec::from_iter(
        [Tree::ROOT]
            .into_iter()
            .chain(tree.paths())
            .map(|node| is_chosen(node) && ns(node) != [None; 2]),
    );
    let is_outermost = |&node: &NodeId| {
        has_time[node.index()]
            && (!has_time[0] || judge.judges_elapsed)
            && !tree.lineage(tree.parent(node)).any(|above| has_time[above.index()])
    };
    let all = Vec::from_iter(tree.paths().filter(is_outermost).map(|node| (node, ns(node))));
    let whole: f64 = all.iter().filter_map(|(_, [before, _])| *before).sum();
    for (side, when, most) in [(1, "after", whole * percent / 100.0), (0, "before", whole / 2.0)] {
        let lone =
            Vec::from_iter(all.iter().filter_map(|(node, ns)| {
                Some((*node, ns[side].filter(|_| ns[1 - side].is_none())?))
            }));
        let largest = lone.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        if let Some(&(node, ns)) =
            largest.filter(|_| lone.iter().map(|it| it.1).sum::<f64>() > most.max(judge.floor_ns()))
        {
            bail!(
                "{} of the range {:?} was not compared, as it is only {when}; match it with --rename, or leave it out with --exclude",
                duration(ns as u64),
                tree.path(node).join(" / ")
            );
        }
    }
    Ok(())
}
