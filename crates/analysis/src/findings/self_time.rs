//! A range's own code takes much of the time, and no device's work hides it.
//!
//! Between a device's first work and its last, the host's time costs only what it keeps the device
//! idle, which is another rule's finding.

use super::Finding;
use super::evidence::{Evidence, Named};
use crate::Profile;
use crate::names::{NodeId, Tree};
use crate::profile::{Roofline, Subject};
use crate::write::duration;
use rangemark_vocabulary::calls;

fn remedy(profile: &Profile, node: NodeId, threads: u64) -> String {
    let roofline = Roofline::of(&Subject::of(profile, profile.totals(node)));
    let roofline = roofline.filter(|_| !profile.totals(node).has_launched());
    let may_wait = !profile.coverage.is_traced && !profile.coverage.untraced.is_empty();
    match (profile.unseen_work().filter(|_| may_wait), roofline.and_then(|its| its.verdict())) {
        (Some(reason), _) => format!("That may be waiting for a GPU, since {reason}."),
        (_, Some(verdict)) => format!("{verdict}."),
        _ if profile.totals(node).calls <= threads.max(1) => {
            "Mark its parts to see which is slow.".into()
        }
        _ => "Call it less often, or mark its parts to see which is slow.".into(),
    }
}

/// The host's time that belongs to no range: compiling kernels, and what is not marked.
fn of_no_range(evidence: &Evidence<'_>) -> impl Iterator<Item = Finding> {
    let compiling = evidence.calls(calls::compiles);
    let ns = compiling.iter().map(|(_, tally)| tally.ns).fold(0, u64::saturating_add);
    let compiling = compiling.first().map(|(name, _)| {
        (ns, format!("Compiling kernels took {}, as in {name}. Keep their binaries.", duration(ns)))
    });
    let (ns, time) = (evidence.unmarked_ns, evidence.of_run(evidence.unmarked_ns));
    let unmarked =
        format!("No range was open for {time}. Mark the rest of the code to see what ran.");
    let all = compiling.into_iter().chain([(ns, unmarked)]);
    all.map(|(ns, text)| Finding { ns, text, ..Finding::default() })
}

/// The time in which no marked code ran, for the future or span that was itself suspended the longest.
fn of_pauses(evidence: &Evidence<'_>) -> Option<Finding> {
    let (profile, tree) = (evidence.profile, &evidence.profile.names.tree);
    let paused_ns =
        |node| profile.totals(node).self_ns.saturating_sub(profile.totals(node).running_ns());
    // A parent is suspended while its child is.
    let mut own_ns = Vec::from_iter([Tree::ROOT].into_iter().chain(tree.paths()).map(paused_ns));
    for node in tree.paths() {
        let parent = &mut own_ns[tree.parent(node).index()];
        *parent = parent.saturating_sub(paused_ns(node));
    }
    let named = *evidence.by_name(tree.paths().map(|node| (node, own_ns[node.index()]))).first()?;
    let busy_ns = tree
        .paths()
        .map(|node| evidence.working_ns(node, profile.totals(node).running_ns()))
        .fold(evidence.unmarked_ns, u64::saturating_add);
    let ns = evidence.host_elapsed_ns()?.saturating_sub(busy_ns).min(named.ns);
    let text = format!(
        "{} was suspended for {} while no marked code ran. It waits for something else, such as I/O or a timer, or for code that is not marked.",
        evidence.range(named),
        evidence.of_run(ns),
    );
    Some(Finding { ns, text, node: Some(named.node), ..Finding::default() })
}

pub(super) fn find(evidence: &Evidence<'_>) -> Vec<Finding> {
    let (profile, tree) = (evidence.profile, &evidence.profile.names.tree);
    // Without a budget, only what exceeds all of the GPU's time is certain not to be hidden by the GPU's work.
    let gpu_ns = profile.own_sums().map(|own| own.ns).fold(0, u64::saturating_add);
    let (hidden_ns, when) = match evidence.budget {
        Some(_) => (0, ", before the GPU's first work or after its last"),
        None if gpu_ns > 0 => (gpu_ns, ", beyond what the GPU's work can have hidden"),
        None => (0, ""),
    };
    let own_ns = |node: NodeId| {
        let totals = profile.totals(node);
        let own = totals.gpu.as_ref().map(|gpu| &gpu.own);
        match evidence.budget {
            _ if tree.label_of(node).name.starts_with("gloo:") => 0,
            Some(_) => {
                let outside_mpi = totals.self_ns.saturating_sub(own.map_or(0, |own| own.mpi_ns));
                evidence.outside_span_ns(node).min(outside_mpi)
            }
            None => totals.running_ns().saturating_sub(own.map_or(0, |own| own.waiting_ns())),
        }
    };
    let all =
        evidence.by_name(tree.paths().map(|node| (node, evidence.part_ns(node, own_ns(node)))));
    let all =
        all.into_iter().map(|named| Named { ns: named.ns.saturating_sub(hidden_ns), ..named });
    let finding = |named: Named| {
        let (range, time) = (evidence.range(named), evidence.of_run(named.ns));
        let totals = profile.totals(named.node);
        let threads = totals.thread_spread().map_or(0, |spread| spread.count);
        let is_summed = totals.running_ns() > totals.self_ns
            || threads > profile.coverage.processes.len().max(1) as u64;
        let summed = if is_summed { ", summed over threads" } else { "" };
        let waits = evidence.waits_for_others(named.node);
        let besides = waits.map_or("", |_| ", besides waiting for its children on other threads");
        let namesakes =
            tree.paths().filter(|&node| tree.label_id(node) == tree.label_id(named.node));
        let sum_ns = namesakes
            .map(|node| evidence.working_ns(node, own_ns(node)))
            .fold(0, u64::saturating_add)
            .saturating_sub(hidden_ns);
        let (took, part) = match sum_ns > named.ns {
            true => (
                duration(sum_ns),
                format!(" Threads ran side by side, so that counts for about {time}."),
            ),
            false => (time, String::new()),
        };
        let parent = tree.parent(named.node);
        let doubt =
            if parent != Tree::ROOT && evidence.waits_for_others(parent).is_some() && !is_summed {
                format!(" {} is taken to wait for it.", tree.label_of(parent).name)
            } else if sum_ns - sum_ns / 3 > named.ns && !is_summed {
                " If it waits for those threads, hand them its context.".into()
            } else {
                String::new()
            };
        let (about, remedy) = (waits.unwrap_or(""), remedy(profile, named.node, threads));
        let text = format!(
            "{range} took {about}{took} itself{summed}{besides}{when}.{part}{doubt} {remedy}"
        );
        Finding { ns: named.ns, text, node: Some(named.node), ..Finding::default() }
    };
    all.take_while(|named| evidence.matters(named.ns))
        .map(finding)
        .chain(of_pauses(evidence))
        .chain(of_no_range(evidence))
        .collect()
}
