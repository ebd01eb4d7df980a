//! Communication ran, and no compute did.

use super::Finding;
use super::evidence::{Evidence, part_of};
use crate::analyses::budget::Cause;
use crate::write::duration;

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
    finding.into_iter().collect()
}
