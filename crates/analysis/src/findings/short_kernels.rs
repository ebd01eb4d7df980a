//! Many kernels are shorter than their launches.

use super::Finding;
use super::evidence::{Evidence, part_of};
use crate::analyses::budget::{Cause, SHORT_KERNEL_NS};
use crate::analyses::totals::Tally;

/// Fewer short kernels than this have nothing to be fused with.
const MANY: u64 = 20;

pub(super) fn find(evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut all = Tally::default();
    evidence.causes(Cause::ShortKernel).for_each(|(.., tally)| all.add(tally));
    let Tally { count, ns } = all;
    if count < MANY || evidence.undisturbed().is_none() {
        return Vec::new();
    }
    let each = evidence.causes(Cause::ShortKernel).map(|(node, _, tally)| (node, tally.ns));
    let most = evidence.by_name(each).first().copied();
    let place =
        most.map(|named| format!(", {} from {}", part_of(named.ns, ns), evidence.range(named)));
    let text = format!(
        "{count} kernels ran for under {} µs each. With the delay before each they took {}{}. \
         Fuse them, or give each more work.",
        SHORT_KERNEL_NS / 1000,
        evidence.of_devices(ns),
        place.unwrap_or_default(),
    );
    vec![Finding { ns, text, node: most.map(|named| named.node), ..Finding::default() }]
}
