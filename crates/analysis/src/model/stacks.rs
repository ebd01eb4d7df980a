//! What each thread is inside, with equal stacks merged over threads and ranks.

use super::{NodeId, Origin, Profile, Tree};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::SystemTime;

/// The threads whose innermost open range has one path. The empty path stands for processes with none.
pub(crate) struct Stack {
    pub(crate) node: NodeId,
    pub(crate) count: u64,
    /// Of the one that has been there longest.
    pub(crate) age_ns: u64,
    /// False if some process is not known to run, so that the age is a lower bound.
    pub(crate) is_running: bool,
    pub(crate) ranks: BTreeSet<u64>,
}

/// Of a process that is being read. Its times are on `CLOCK_REALTIME`.
#[derive(Default)]
struct Threads {
    /// Each one's innermost range, and when that began.
    inside: HashMap<u32, (NodeId, u64)>,
    last_seen: u64,
}

#[derive(Default)]
pub(crate) struct Stacks {
    reading: HashMap<usize, Threads>,
    merged: HashMap<NodeId, Stack>,
    /// Recordings that may lack their latest records.
    pub(crate) stale: usize,
}

impl Stacks {
    pub(super) fn note_time(&mut self, origin: &Origin, real: u64) {
        let last_seen = &mut self.reading.entry(origin.number).or_default().last_seen;
        *last_seen = real.max(*last_seen);
    }

    /// The rarest first, as that is where a hung job has the rank that the others wait for.
    pub(crate) fn listed(&self) -> Vec<&Stack> {
        let mut stacks = Vec::from_iter(self.merged.values());
        stacks.sort_by_key(|stack| (stack.count, Reverse(stack.age_ns), stack.node.index()));
        stacks
    }
}

impl Profile {
    /// Notes a range that is open on a thread.
    pub(crate) fn note_inside(&mut self, origin: &Origin, thread: u32, node: NodeId, ns: u64) {
        let Some(stacks) = &mut self.stacks else { return };
        let new = (node, ns.wrapping_add(origin.to_real_time));
        let known =
            stacks.reading.entry(origin.number).or_default().inside.entry(thread).or_insert(new);
        // A child comes after its parent in the tree, also where the clock is too coarse to tell.
        if (new.1, node.index()) > (known.1, known.0.index()) {
            *known = new;
        }
    }

    /// Once a process has been read.
    pub(crate) fn conclude_stacks(&mut self, origin: &Origin, is_running: bool, is_stale: bool) {
        let Some(stacks) = &mut self.stacks else { return };
        let Threads { inside, last_seen } =
            stacks.reading.remove(&origin.number).unwrap_or_default();
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64);
        let until = if is_running { now } else { last_seen };
        let nowhere = inside.is_empty().then_some((Tree::ROOT, until));
        for (node, since) in inside.into_values().chain(nowhere) {
            let fresh = Stack { node, count: 0, age_ns: 0, is_running, ranks: BTreeSet::new() };
            let stack = stacks.merged.entry(node).or_insert(fresh);
            (stack.count, stack.age_ns) =
                (stack.count + 1, stack.age_ns.max(until.saturating_sub(since)));
            stack.is_running &= is_running;
            stack.ranks.extend(origin.rank);
        }
        stacks.stale += usize::from(is_stale);
    }
}
