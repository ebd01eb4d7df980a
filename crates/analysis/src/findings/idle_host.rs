//! The devices waited for the host to launch their next work.

use super::Finding;
use super::evidence::{Evidence, Named, part_of};
use crate::names::{NodeId, Tree};
use crate::write::duration;
use foldhash::HashMap;

/// A name, with the idle time within its ranges, and the part of that time in no child.
#[derive(Clone, Copy)]
struct Suspect {
    named: Named,
    own_ns: u64,
}

impl Suspect {
    fn is_itself(&self) -> bool {
        self.own_ns >= self.named.ns.div_ceil(2)
    }
}

/// The most specific name that explains much of `total_ns`. `suspects` have the most first.
fn choose(suspects: &[Suspect], total_ns: u64) -> Option<Suspect> {
    // A range around everything says nothing, unless its own code is the cause.
    let telling =
        || suspects.iter().filter(|one| one.named.ns < total_ns - total_ns / 20 || one.is_itself());
    let innermost = telling().rfind(|one| one.named.ns >= total_ns.div_ceil(2));
    let ns = innermost.or(telling().next())?.named.ns;
    // Of ranges that hardly differ, one whose own code is the cause, or else the outermost.
    let mut alike = telling().filter(|one| one.named.ns.abs_diff(ns) <= ns / 20);
    alike.clone().find(|one| one.is_itself()).or(alike.next()).copied()
}

pub(super) fn find(evidence: &Evidence<'_>) -> Vec<Finding> {
    let (profile, tree) = (evidence.profile, &evidence.profile.names.tree);
    let parts = evidence.undisturbed().unwrap_or_default();
    let ns = parts.idle_host_ns;
    if !evidence.matters(ns) {
        return Vec::new();
    }
    let idle = |node: NodeId| {
        profile.totals(node).gpu.as_ref().map_or([0; 2], |gpu| [gpu.all.idle_ns, gpu.own.idle_ns])
    };
    let is_outermost = |&node: &NodeId| {
        idle(node)[0] > 0
            && tree.lineage(node).skip(1).all(|up| tree.label_id(up) != tree.label_id(node))
    };
    let own = evidence.by_name(tree.paths().map(|node| (node, idle(node)[1])));
    let own_ns = HashMap::from_iter(own.iter().map(|named| (tree.label_id(named.node), named.ns)));
    let all = evidence.by_name(tree.paths().filter(is_outermost).map(|node| (node, idle(node)[0])));
    let suspects = Vec::from_iter(all.into_iter().map(|named| Suspect {
        named,
        own_ns: own_ns.get(&tree.label_id(named.node)).copied().unwrap_or(0),
    }));

    let (chosen, outside_ns) = (choose(&suspects, ns), idle(Tree::ROOT)[1]);
    let larger = |named: &&Named| chosen.is_none_or(|chosen| named.ns > chosen.named.ns);
    let blamed = match (own.first().filter(larger), chosen) {
        (Some(&itself), _) => Some((itself, " itself")),
        (_, Some(one)) if one.is_itself() && one.own_ns < one.named.ns - one.named.ns / 20 => {
            Some((Named { ns: one.own_ns, ..one.named }, " itself"))
        }
        _ => chosen.map(|chosen| (chosen.named, "")),
    };
    let blamed = blamed.filter(|(named, _)| named.ns >= outside_ns);
    let place = match blamed {
        Some((named, itself)) => {
            let is_inside =
                |one: &&Suspect| tree.lineage(one.named.node).skip(1).any(|up| up == named.node);
            let child = suspects.iter().find(is_inside).map(|one| one.named);
            let child = child.filter(|child| !itself.is_empty() && child.ns >= ns / 10);
            let more = child
                .map(|child| format!(" and {} in {}", duration(child.ns), evidence.range(child)));
            let (part, range) = (part_of(named.ns, ns), evidence.range(named));
            format!(", {part} in {range}{itself}{}", more.unwrap_or_default())
        }
        None if profile.has_ranges() => format!(", {} outside any range", part_of(outside_ns, ns)),
        None => String::new(),
    };
    let short_ns = ns.saturating_sub(parts.idle_host_long_ns);
    let remedy = match () {
        () if short_ns > ns / 2 => format!(
            "{} is in {} gaps of {} on average: {}.",
            if short_ns >= ns - ns / 20 { "That".into() } else { duration(short_ns) },
            parts.short_host_gaps,
            duration(short_ns / parts.short_host_gaps.max(1)),
            evidence.for_short_gaps("launch fewer and larger kernels, or use a graph"),
        ),
        () if blamed.is_none() => "Mark the code between the launches to see which it is.".into(),
        () => "Make that code faster, or launch work before it so that the two overlap.".into(),
    };
    let (gpus, time) = (evidence.gpus().0, evidence.of_devices(ns));
    let text = format!("{gpus} waited {time} for the host{place}. {remedy}");
    vec![Finding { ns, text, node: blamed.map(|(named, _)| named.node), ..Finding::default() }]
}
