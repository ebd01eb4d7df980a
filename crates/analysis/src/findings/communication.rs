//! Communication ran, and no compute did; or the host was in calls that wait for other ranks.

use super::Finding;
use super::evidence::{Evidence, part_of};
use crate::analyses::balance::RankTimes;
use crate::analyses::budget::Cause;
use crate::analyses::totals::Tally;
use crate::write::duration;
use rangemark_vocabulary::exchanges::{FINALIZE, Role, is_mpi, role};

/// A collective of at most these bytes that takes at least these nanoseconds is waiting for some rank.
const MERE_WAITING: (u64, u64) = (4096, 1_000_000);

fn remedy(evidence: &Evidence<'_>, call: &str, tally: Tally) -> String {
    let profile = evidence.profile;
    let bytes = profile.analyses.collectives.most_bytes(|name| profile.names.text(name) == call);
    let is_tiny = call == "MPI_Barrier" || bytes.is_some_and(|bytes| bytes <= MERE_WAITING.0);
    match profile.uneven_work().filter(|_| evidence.late.is_none()) {
        Some(ends) => {
            let [least, most] = ends.map(|(rank, ns)| format!("{} on rank {rank}", duration(ns)));
            format!("Their work is uneven, from {least} to {most}: even it out.")
        }
        None if is_tiny && tally.ns / tally.count.max(1) >= MERE_WAITING.1 => {
            "That call moves little data, so the ranks reach it at different times: even out each step's work.".into()
        }
        None => "Even out each step's work, send less or less often, or overlap it with work.".into(),
    }
}

/// The host's waiting for other ranks, except for a late rank, which is another rule's finding, and at the end of the job.
fn on_host(evidence: &Evidence<'_>) -> Option<Finding> {
    let ranks = evidence.profile.analyses.balance.ranks.values();
    let waits = ranks.clone().flat_map(|rank| &rank.paths).map(|(node, own)| (*node, own.wait_ns));
    let of_rank = |rank: &RankTimes| {
        rank.paths.iter().map(|(_, own)| own.wait_ns).fold(0, u64::saturating_add).min(rank.wait_ns)
    };
    let at_end = evidence.calls(|name| name == FINALIZE).first().map_or(0, |(_, tally)| tally.ns);
    let for_late =
        evidence.late.map_or(0, |late| late.excess_ns.saturating_mul(late.waiting as u64));
    let is_waiting = |name: &str| {
        (is_mpi(name) || name.starts_with("gloo:"))
            && role(name) == Role::Waiting
            && name != FINALIZE
    };
    let (call, tally) = evidence.calls(is_waiting).into_iter().next()?;
    let range = evidence.by_name(waits).into_iter().next().filter(|_| is_mpi(call));
    let ns = ranks
        .map(of_rank)
        .fold(0, u64::saturating_add)
        .saturating_sub(at_end)
        .saturating_sub(for_late);
    let text = format!(
        "The ranks waited for one another or exchanged data for {}{}, most in {call}{}. {}",
        evidence.of_run(ns),
        if for_late > 0 { " besides the wait for the late rank" } else { "" },
        range.map_or(String::new(), |range| format!(" and in the range {}", evidence.range(range))),
        remedy(evidence, call, tally),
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
