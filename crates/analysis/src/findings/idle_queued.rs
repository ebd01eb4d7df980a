//! The devices were idle, and the host was not late: the next work had been launched, or its launch is not known.

use super::Finding;
use super::evidence::{Evidence, part_of};
use crate::analyses::budget::Cause;
use crate::write::duration;

/// A device takes up to about this long to start work that has nothing to wait for.
const LATENCY_NS: u64 = 50_000;

pub(super) fn find(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Some(parts) = evidence.undisturbed() else { return Vec::new() };
    let (ns, unexplained_ns) = (parts.idle_queued_ns(), parts.idle_unexplained_ns);
    let ((gpus, was), time) = (evidence.gpus(), evidence.of_devices(ns));
    let Some(culprit) = evidence.culprit(Cause::Queued).filter(|_| unexplained_ns <= ns / 2) else {
        let text = format!(
            "{gpus} {was} idle for {time}, {} before work whose launch is not in the input. \
             Trace the runtime's calls too, to see whether the host was late.",
            part_of(unexplained_ns, ns)
        );
        return vec![Finding { ns, text, ..Finding::default() }];
    };
    let gaps =
        evidence.causes(Cause::Queued).map(|(.., tally)| tally.count).fold(0, u64::saturating_add);
    let each_ns = parts.idle_launched_ns / gaps.max(1);
    let unknown = match unexplained_ns > ns / 100 {
        true => format!(" (for {} the launch is not known)", duration(unexplained_ns)),
        false => String::new(),
    };
    let start =
        format!("{gpus} {was} idle for {time} with the next work already launched{unknown}");
    if each_ns < LATENCY_NS && culprit.ns < ns / 2 {
        let text = format!(
            "{start}, in {gaps} gaps of {} on average. That is the delay from one piece of work \
             to the next: {}.",
            duration(each_ns),
            evidence.for_short_gaps("fuse kernels, or use a graph"),
        );
        return vec![Finding { ns, text, ..Finding::default() }];
    }
    let slow_launch =
        evidence.calls(|name| name.contains("Launch")).into_iter().find(|(_, tally)| {
            tally.ns.saturating_sub(tally.count.saturating_mul(LATENCY_NS)) > culprit.ns / 2
        });
    let remedy = match (each_ns < LATENCY_NS, slow_launch) {
        (true, _) => format!(
            "The gaps take {} on average: {}.",
            duration(each_ns),
            evidence.for_short_gaps("launch less often, or use a graph"),
        ),
        (false, Some((name, tally))) => format!(
            "{name} itself took {}, so look for a slow launch, as one that loads the kernel's code is.",
            duration(tally.ns)
        ),
        // Only a library's own kernels are known then, and their launch may be before their submission.
        (false, None) if !evidence.profile.coverage.untraced.is_empty() => {
            "That work was submitted later than it was launched, or waited for work that was not timed.".into()
        }
        (false, None) => {
            "The host was not late. That work waited for another queue, device or process, \
                  or for work that the input lacks."
                .into()
        }
    };
    let text = format!(
        "{start}, {} before {}{}. {remedy}",
        part_of(culprit.ns, ns),
        evidence.work(culprit.name),
        evidence.launched_in(culprit.launcher, culprit.ns),
    );
    vec![Finding { ns, text, node: culprit.launcher.map(|named| named.node), ..Finding::default() }]
}
