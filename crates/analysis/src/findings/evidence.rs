//! What the rules have in common: the time that shares are of, and how ranges and kernels are named.

use super::LEAST_PERCENT;
use crate::Profile;
use crate::analyses::budget::{Cause, Parts};
use crate::analyses::totals::{Tally, ranked};
use crate::names::{NameId, NodeId, Tree};
use crate::profile::Late;
use crate::write::{duration, shortened};
use foldhash::HashMap;
use indexmap::IndexMap;
use rangemark_vocabulary::calls;
use std::cell::OnceCell;
use std::cmp::Reverse;

const KERNEL_WIDTH: usize = 60;

pub(super) struct Evidence<'a> {
    pub(super) profile: &'a Profile,
    /// The sum over all devices. None if there is no device's work, or it is not known whole.
    pub(super) budget: Option<Parts>,
    /// Whether kernels ran one at a time to have their counters measured, which makes gaps of its own.
    pub(super) is_serialized: bool,
    devices: usize,
    /// The devices' spans and the ranges' time outside them. Without a budget, all ranges' parts and the unmarked time.
    pub(super) whole_ns: u64,
    /// The time for which a run with no GPU was in no range on any thread. It is less where overlaps are not known.
    pub(super) unmarked_ns: u64,
    working: Vec<Working>,
    short_names: OnceCell<HashMap<String, String>>,
    pub(super) late: Option<Late>,
}

/// The paths that end in one name, and their amount of something.
#[derive(Clone, Copy)]
pub(super) struct Named {
    /// The path with the most.
    pub(super) node: NodeId,
    pub(super) ns: u64,
    /// The longest path that all of the paths are within.
    pub(super) within: NodeId,
}

/// The work that has the most of one cause.
pub(super) struct Culprit {
    pub(super) name: NameId,
    pub(super) ns: u64,
    /// What launched most of that work. None if no range did.
    pub(super) launcher: Option<Named>,
}

/// How much of its self time a path worked, where the rest may be waiting.
#[derive(Clone, Copy)]
enum Working {
    All,
    About(u64),
    AtLeast(u64),
}

/// By node. A start/stop range only waits. So does a range while its children run on other threads, and between the
/// polls of such children.
fn working_times(profile: &Profile) -> Vec<Working> {
    let tree = &profile.names.tree;
    let mut children = vec![(0, false); tree.len()];
    for (node, totals) in tree.paths().map(|node| (node, profile.totals(node))) {
        let (ns, pause) = &mut children[tree.parent(node).index()];
        crate::add(ns, if totals.has_unpolled { 0 } else { totals.total_ns });
        *pause |= totals.has_unpolled || totals.running_ns() < totals.self_ns;
    }
    let limit = |(node, (children_ns, children_pause)): (NodeId, (u64, bool))| {
        let totals = profile.totals(node);
        let elsewhere_ns =
            children_ns.saturating_sub(totals.total_ns.saturating_sub(totals.self_ns));
        let is_known = !children_pause && totals.running_ns() == totals.self_ns;
        match profile.analyses.overlap.working_part(node).filter(|_| is_known) {
            _ if totals.has_unpolled => Working::AtLeast(0),
            _ if elsewhere_ns <= totals.running_ns() / 20 => Working::All,
            Some(part) => Working::About((totals.total_ns as f64 * part) as u64),
            None => Working::AtLeast(totals.running_ns().saturating_sub(elsewhere_ns)),
        }
    };
    [Tree::ROOT].into_iter().chain(tree.paths()).zip(children).map(limit).collect()
}

impl<'a> Evidence<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let is_measured = |(key, column): (&crate::names::ColumnKey, &crate::names::Column)| {
            key.pass == 0 && column.per_launch.is_some() && column.has_values
        };
        let mut evidence = Self {
            profile,
            budget: profile.budget.as_ref().ok().copied().filter(|parts| parts.span_ns() > 0),
            is_serialized: profile.names.columns.iter().any(is_measured),
            devices: profile.usages().len(),
            whole_ns: 0,
            unmarked_ns: 0,
            working: working_times(profile),
            short_names: OnceCell::new(),
            late: profile.late_rank().ok(),
        };
        evidence.unmarked_ns = evidence.time_in_no_range();
        let sum = |ns: &dyn Fn(NodeId) -> u64| {
            let part_ns = |node| evidence.part_ns(node, ns(node));
            profile.names.tree.paths().map(part_ns).fold(0, u64::saturating_add)
        };
        let gpu_ns = profile.own_sums().map(|own| own.ns).fold(0, u64::saturating_add);
        evidence.whole_ns = match evidence.device_ns() {
            Some(ns) => ns.saturating_add(sum(&|node| evidence.outside_span_ns(node))),
            None => {
                let self_ns = sum(&|node| profile.totals(node).running_ns());
                // MPI's calls may be in no range.
                let ranks =
                    profile.analyses.balance.ranks.values().filter(|_| profile.selection.is_none());
                let ranks_ns = ranks.map(|rank| rank.elapsed_ns).fold(0, u64::saturating_add);
                gpu_ns
                    .max(self_ns.saturating_add(evidence.unmarked_ns))
                    .max(ranks_ns)
                    .max(evidence.host_elapsed_ns().unwrap_or(0))
            }
        };
        evidence
    }

    /// Where a path waited for its children on other threads, the words that come before its time.
    pub(super) fn waits_for_others(&self, node: NodeId) -> Option<&'static str> {
        match self.working[node.index()] {
            Working::All => None,
            Working::About(_) => Some("about "),
            Working::AtLeast(_) => Some("at least "),
        }
    }

    /// How much of `ns`, a path's own time, is not waiting for other threads.
    pub(super) fn working_ns(&self, node: NodeId, ns: u64) -> u64 {
        match self.working[node.index()] {
            Working::All => ns,
            Working::About(limit) | Working::AtLeast(limit) => ns.min(limit),
        }
    }

    /// What `ns`, a path's own time, take of the elapsed time.
    pub(super) fn part_ns(&self, node: NodeId, ns: u64) -> u64 {
        self.profile.analyses.overlap.part_ns(node, self.working_ns(node, ns))
    }

    /// The budget, if its gaps are the program's own.
    pub(super) fn undisturbed(&self) -> Option<Parts> {
        self.budget.filter(|_| !self.is_serialized)
    }

    fn device_ns(&self) -> Option<u64> {
        self.budget.map(|parts| if self.is_serialized { parts.busy_ns() } else { parts.span_ns() })
    }

    /// A path's own time before its process's first work and after its last.
    pub(super) fn outside_span_ns(&self, node: NodeId) -> u64 {
        let ns = self.profile.analyses.idle.outside_span_ns.get(&node).copied().unwrap_or(0);
        ns.min(self.profile.totals(node).self_ns)
    }

    /// The elapsed time of a run with no GPU, if one process's ranges show all of that time.
    pub(super) fn host_elapsed_ns(&self) -> Option<u64> {
        let profile = self.profile;
        let is_whole = profile.selection.is_none()
            && !profile.coverage.is_traced
            // Between two processes, or two traces of one process, nothing may have been recording.
            && profile.coverage.processes.len() <= 1
            && profile.analyses.totals.by_node.iter().all(|totals| totals.open == 0);
        profile.analyses.elapsed.ns().filter(|_| is_whole)
    }

    fn time_in_no_range(&self) -> u64 {
        let marked_ns = |node: NodeId| match (self.profile.totals(node), self.working[node.index()])
        {
            (totals, Working::All | Working::About(_)) if totals.running_ns() == totals.self_ns => {
                self.part_ns(node, totals.self_ns)
            }
            (totals, _) => totals.self_ns,
        };
        let marked_ns = self.profile.names.tree.paths().map(marked_ns).fold(0, u64::saturating_add);
        self.host_elapsed_ns().unwrap_or(0).saturating_sub(marked_ns)
    }

    /// The runtime's calls whose names pass, the longest first.
    pub(super) fn calls(&self, passes: fn(&str) -> bool) -> Vec<(&'a str, Tally)> {
        let names = &self.profile.names;
        let all = ranked(names, &self.profile.analyses.runtime_calls.0).into_iter();
        all.map(|(name, tally)| (names.text(name), tally))
            .filter(|(name, _)| passes(name))
            .collect()
    }

    /// The remedy for many short gaps. A host that waits after most launches lets none queue up.
    pub(super) fn for_short_gaps(&self, otherwise: &str) -> String {
        let launches =
            self.profile.own_sums().map(|own| own.launches(0)).fold(0, u64::saturating_add);
        let waits = self.calls(|name| calls::waits(name) == Some(calls::Waiting::Always));
        match waits.into_iter().max_by_key(|(_, tally)| tally.count) {
            Some((name, Tally { count, .. })) if count > launches / 4 && launches > 0 => {
                format!(
                    "wait less often, as {name} is called {count} times for {launches} launches"
                )
            }
            _ => otherwise.into(),
        }
    }

    pub(super) fn matters(&self, ns: u64) -> bool {
        ns > 0 && u128::from(ns) * 100 >= u128::from(self.whole_ns) * u128::from(LEAST_PERCENT)
    }

    /// Such as `472 ms (71%)`, of the devices' time.
    pub(super) fn of_devices(&self, ns: u64) -> String {
        let base = if self.is_serialized { " of the GPU's busy time" } else { "" };
        with_share(ns, self.device_ns().unwrap_or(self.whole_ns), base)
    }

    /// A time with its share of all the time. The text says so where that is not the devices' time, or the elapsed time.
    pub(super) fn of_run(&self, ns: u64) -> String {
        let processes = self.profile.coverage.processes.len().max(1) as f64;
        let is_summed = |elapsed_ns| self.whole_ns as f64 > 1.1 * processes * elapsed_ns as f64;
        let base = match self.profile.analyses.elapsed.ns() {
            _ if self.budget.is_some() => " of the run",
            Some(elapsed_ns) if !self.profile.coverage.is_traced && is_summed(elapsed_ns) => {
                " of all threads' time"
            }
            _ => "",
        };
        with_share(ns, self.whole_ns, base)
    }

    /// Such as `The GPU`, and the form of `to be` that goes with it.
    pub(super) fn gpus(&self) -> (String, &'static str) {
        match self.devices {
            ..=1 => ("The GPU".into(), "was"),
            count => (format!("The {count} GPUs"), "were"),
        }
    }

    /// Sums the amounts by name, the most first. The root is left out.
    pub(super) fn by_name(&self, amounts: impl Iterator<Item = (NodeId, u64)>) -> Vec<Named> {
        let tree = &self.profile.names.tree;
        let mut by_node = std::collections::BTreeMap::<_, u64>::new();
        amounts.filter(|&(node, ns)| node != Tree::ROOT && ns > 0).for_each(|(node, ns)| {
            crate::add(by_node.entry(node).or_default(), ns);
        });
        let mut all = IndexMap::<_, (Named, u64)>::new();
        for (node, ns) in by_node {
            let fresh = Named { node, ns: 0, within: tree.parent(node) };
            let (named, most) = all.entry(tree.label_id(node)).or_insert((fresh, ns));
            crate::add(&mut named.ns, ns);
            named.within = tree.common_ancestor(named.within, tree.parent(node));
            if ns > *most || (ns == *most && tree.labels(node) < tree.labels(named.node)) {
                (named.node, *most) = (node, ns);
            }
        }
        let mut all = Vec::from_iter(all.into_values().map(|(named, _)| named));
        all.sort_by_key(|named| (Reverse(named.ns), tree.label_of(named.node)));
        all
    }

    /// A range's name with its source line, or else with the range around it.
    pub(super) fn range(&self, Named { node, within, .. }: Named) -> String {
        let tree = &self.profile.names.tree;
        let name = &tree.label_of(node).name;
        match tree.source_of(node) {
            Some(source) => format!("{name} ({source})"),
            // An outermost range is most often around everything.
            None if tree.parent(within) == Tree::ROOT => name.to_string(),
            None => format!("{name} (within {})", tree.label_of(within).name),
        }
    }

    /// Such as `, launched in spmv`, for work that has `ns` in all. Empty if no range launched it.
    pub(super) fn launched_in(&self, launcher: Option<Named>, ns: u64) -> String {
        launcher.map_or_else(String::new, |named| match named.ns >= ns - ns / 20 {
            true => format!(", launched in {}", self.range(named)),
            false => format!(", {} of that launched in {}", duration(named.ns), self.range(named)),
        })
    }

    /// A kernel's short name, or a copy's name in quotes.
    pub(super) fn work(&self, name: NameId) -> String {
        let names = &self.profile.names;
        let short = self.short_names.get_or_init(|| {
            shortened(
                self.profile.all_kernels().into_iter().map(|kernel| kernel.name),
                KERNEL_WIDTH,
            )
        });
        let name = names.demangled(name);
        short.get(&name).cloned().unwrap_or_else(|| format!("\"{name}\""))
    }

    pub(super) fn causes(&self, wanted: Cause) -> impl Iterator<Item = (NodeId, NameId, Tally)> {
        let all = self.profile.analyses.budget.causes.iter();
        all.filter(move |((cause, ..), _)| *cause == wanted)
            .map(|(&(_, node, name), &tally)| (node, name, tally))
    }

    pub(super) fn culprit(&self, cause: Cause) -> Option<Culprit> {
        let mut by_work = HashMap::<NameId, u64>::default();
        self.causes(cause)
            .for_each(|(_, name, tally)| crate::add(by_work.entry(name).or_default(), tally.ns));
        let text = |name| self.profile.names.text(name);
        let (name, ns) = by_work.into_iter().max_by_key(|&(name, ns)| (ns, text(name)))?;
        let its = self.causes(cause).filter(|&(_, its, _)| its == name);
        let launcher = self.by_name(its.map(|(node, _, tally)| (node, tally.ns))).first().copied();
        Some(Culprit { name, ns, launcher })
    }
}

fn with_share(ns: u64, whole_ns: u64, base: &str) -> String {
    format!("{} ({:.0}%{base})", duration(ns), 100.0 * ns as f64 / whole_ns.max(1) as f64)
}

/// Such as `251 ms of it`, or `all of it`.
pub(super) fn part_of(ns: u64, whole_ns: u64) -> String {
    let part = duration(ns);
    format!("{} of it", if part == duration(whole_ns) { "all" } else { &part })
}
