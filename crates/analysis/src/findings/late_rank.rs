//! One rank works longer than the others, and they wait for it.

use super::Finding;
use super::evidence::{Evidence, Named};
use crate::profile::Late;
use crate::write::duration;

pub(super) fn find(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Some(Late { rank, excess_ns, waiting, nearly, place }) = evidence.late else {
        return vec![];
    };
    let ns = excess_ns.saturating_mul(waiting as u64);
    let others = match waiting {
        1 => format!("Another rank waited {} for it", evidence.of_run(ns)),
        _ => format!("{waiting} ranks waited for it, {} in all", evidence.of_run(ns)),
    };
    let cause = match place {
        Some(place) => {
            let within = evidence.profile.names.tree.parent(place.node);
            let range = evidence.range(Named { node: place.node, ns, within });
            let [own, usual] = place.ns.map(duration);
            let what = if place.is_on_gpu { "its work on the GPU" } else { "its work" };
            format!(
                "It falls behind in {range}, where {what} takes {own} against the others' {usual}."
            )
        }
        None => {
            "No one range explains that: it is spread out, or in code that is not marked.".into()
        }
    };
    let nearly = match nearly {
        0 => String::new(),
        1 => " 1 more rank is at least half as late.".into(),
        _ => format!(" {nearly} more ranks are at least half as late."),
    };
    let text = format!(
        "Rank {rank} is late by {}. {others}. {cause}{nearly} Even out the ranks' work, or look at its machine.",
        duration(excess_ns)
    );
    vec![Finding {
        ns,
        text,
        node: place.map(|place| place.node),
        rank: Some(rank),
        ..Finding::default()
    }]
}
