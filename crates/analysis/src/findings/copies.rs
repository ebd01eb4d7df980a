//! Copies and fills ran, and no kernel did.

use super::Finding;
use super::evidence::{Evidence, part_of};
use crate::analyses::budget::Cause;

pub(super) fn find(evidence: &Evidence<'_>) -> Vec<Finding> {
    let finding = evidence.budget.zip(evidence.culprit(Cause::Copy)).map(|(parts, culprit)| {
        let (ns, name) = (parts.exposed_copy_ns, evidence.work(culprit.name));
        let is_with_host = ["host", "HtoD", "DtoH"].iter().any(|word| name.contains(word));
        let remedy = match is_with_host {
            true if name.contains("Pageable") => {
                "Keep the data on the device, or copy with pinned memory on a queue of its own."
            }
            true => "Keep the data on the device, or copy on a queue of its own while kernels run.",
            false => "Work in place, or reuse the memory.",
        };
        let text = format!(
            "Only copies and fills ran for {}, {} in {name}{}. {remedy}",
            evidence.of_devices(ns),
            part_of(culprit.ns, ns),
            evidence.launched_in(culprit.launcher, culprit.ns),
        );
        Finding { ns, text, node: culprit.launcher.map(|named| named.node), ..Finding::default() }
    });
    finding.into_iter().collect()
}
