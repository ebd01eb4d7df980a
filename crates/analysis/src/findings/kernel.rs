//! One compute kernel takes much of the time.

use super::Finding;
use super::evidence::Evidence;
use crate::event::Number;
use crate::names::NodeId;
use crate::profile::{Kernel, Roofline, Subject};
use crate::table::Unit;
use crate::write::{duration, quantity};
use rangemark_vocabulary::kernels::is_communication;

/// Hardly any kernel gets more than this share of its roof by tuning.
const NEAR_ROOF: f64 = 0.7;

/// A verdict from the launching range's roofline, if the kernel is nearly all of that range's work.
fn verdict(evidence: &Evidence<'_>, kernel: &Kernel, node: NodeId) -> Option<String> {
    let totals = evidence.profile.totals(node);
    let gpu = totals.gpu.as_ref()?;
    (gpu.own_ns(kernel.id) >= gpu.all.ns - gpu.all.ns / 5).then_some(())?;
    let roofline = Roofline::of(&Subject::of(evidence.profile, totals))?;
    let (Some((bound, share)), Some(verdict)) =
        (roofline.bound().zip(roofline.share()), roofline.verdict())
    else {
        let intensity = quantity(Number::Float(roofline.intensity), Unit::Of(""));
        return Some(format!(
            "It does {intensity} flops per byte; --peak with the device's flops and bytes says how far it is from its roof."
        ));
    };
    let remedy = match (bound, share >= NEAR_ROOF) {
        ("memory", true) => "only moving fewer bytes helps, as by fusing it with its neighbours",
        ("memory", false) => "look at how it accesses memory, and whether it fills the device",
        (_, true) => "only less arithmetic or a lower precision helps",
        (_, false) => "look at its instructions, and whether it fills the device",
    };
    Some(if share > 1.0 { format!("{verdict}.") } else { format!("{verdict}: {remedy}.") })
}

pub(super) fn find(evidence: &Evidence<'_>) -> Vec<Finding> {
    let profile = evidence.profile;
    let finding = |kernel: Kernel| {
        let (ns, count) = (kernel.totals.total_ns, kernel.totals.calls);
        let own_ns =
            |node| profile.totals(node).gpu.as_ref().map_or(0, |gpu| gpu.own_ns(kernel.id));
        let launchers =
            evidence.by_name(profile.names.tree.paths().map(|node| (node, own_ns(node))));
        let node = launchers.first().map(|named| named.node);
        let verdict = node.and_then(|node| verdict(evidence, &kernel, node));
        // Launches that overlap on several queues add up to more than the time that they took.
        let (summed_ns, ns) = (ns, evidence.budget.map_or(ns, |parts| ns.min(parts.compute_ns)));
        let time = match summed_ns > ns {
            true => format!(
                "{} summed over queues, and so at most {},",
                duration(summed_ns),
                evidence.of_devices(ns)
            ),
            false => evidence.of_devices(ns),
        };
        let text = format!(
            "The kernel {} ran for {}{time} in {count} {}{}. {}",
            evidence.work(kernel.id),
            if kernel.subject(profile).gpu_reason().is_some() { "at least " } else { "" },
            if count == 1 { "launch" } else { "launches" },
            evidence.launched_in(launchers.first().copied(), summed_ns),
            verdict.as_deref().unwrap_or(match count {
                _ if evidence.is_serialized => "`report --kernels` has its counters.",
                1 => "Measure its counters to see what limits it.",
                _ => "Run it less often, or measure its counters to see what limits it.",
            }),
        );
        Finding { ns, text, node, kernel: Some(kernel.name), ..Finding::default() }
    };
    let matters = |kernel: &Kernel| {
        evidence.matters(kernel.totals.total_ns) && !is_communication(&kernel.name)
    };
    profile.all_kernels().into_iter().filter(matters).map(finding).collect()
}
