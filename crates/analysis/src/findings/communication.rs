//! Communication ran, and no compute did; or the host was in calls that wait for other ranks.

use super::Finding;
use super::evidence::{Evidence, part_of};
use crate::analyses::budget::Cause;
use crate::write::duration;
use rangemark_vocabulary::exchanges::{Role, is_mpi, role};

/// Without the waiting for a late rank, which is another rule's finding.
fn on_host(evidence: &Evidence<'_>) -> Option<Finding> {
    let paths = evidence.profile.analyses.balance.ranks.values().flat_map(|rank| &rank.paths);
    let waits = paths.map(|(node, own)| (*node, own.wait_ns));
    let all_ns = waits.clone().map(|(_, ns)| ns).fold(0, u64::saturating_add);
    let for_late =
        evidence.late.map_or(0, |late| late.excess_ns.saturating_mul(late.waiting as u64));
    let is_waiting =
        |name: &str| (is_mpi(name) || name.starts_with("gloo:")) && role(name) == Role::Waiting;
    let (call, tally) = evidence.calls(is_waiting).into_iter().next()?;
    let range = evidence.by_name(waits).into_iter().next().filter(|_| is_mpi(call));
    let ns = all_ns.saturating_sub(for_late);
    let text = format!(
        "Exchanging data with other ranks took {}{}. The most is in {call}, {} in {} calls{}. \
         Send less or less often, or overlap it with work.",
        evidence.of_run(ns),
        if for_late > 0 { ", besides the wait for the late rank" } else { "" },
        duration(tally.ns),
        tally.count,
        range.map_or(String::new(), |range| format!(
            "; of the ranges, {} has the most",
            evidence.range(range)
        )),
    );
    Some(Finding { ns, text, node: range.map(|range| range.node), ..Finding::default() })
}

pub(super) fn find(evidence: &Evidence<'_>) -> Vec<Finding> {
    let both = evidence.budget.zip(evidence.culprit(Cause::Communication));
    let finding = both.map(|(parts, culprit)| {
        let ns = parts.exposed_communication_ns;
        let hidden = match parts.communication_ns.saturating_sub(ns) {
            0 => String::new(),
            ns => format!(" Compute hid {} more.", duration(ns)),
        };
        let text = format!(
            "Communication ran with no compute beside it for {}, {} in {}{}.{hidden} \
             Such kernels also wait for the other ranks: even out the ranks' work, overlap it with compute, or send less.",
            evidence.of_devices(ns),
            part_of(culprit.ns, ns),
            evidence.work(culprit.name),
            evidence.launched_in(culprit.launcher, culprit.ns),
        );
        let kernel = Some(evidence.profile.names.demangled(culprit.name));
        Finding { ns, text, node: culprit.launcher.map(|named| named.node), kernel, ..Finding::default() }
    });
    finding.into_iter().chain(on_host(evidence)).collect()
}
