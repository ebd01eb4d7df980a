//! Where the thread that called `backward` was, for a recording that has autograd's threads.
//!
//! Work is read before any thread is replayed, so following the caller takes a replay of its own.

use super::blocks::Index;
use super::chunks::each_record;
use super::replay;
use crate::Options;
use crate::event::{Event, Launch, Origin};
use crate::feed::Feed;
use crate::names::{NodeId, Tree};
use crate::read::autograd::{Claim, is_around_backward, parent_within};
use crate::select::Gate;
use foldhash::{HashMap, HashSet};
use rangemark_format::record;
use std::fs::File;
use std::io;

/// A thread that waits for a backward pass stays put for longer than this.
const BRIEF_NS: u64 = 10_000;

#[derive(Default)]
pub(super) struct Autograd {
    /// The kernel's ids of autograd's threads.
    pub(super) threads: HashSet<u32>,
    /// From [`follow_caller`].
    pub(super) parents: Vec<(u64, NodeId)>,
}

/// The parent for autograd's ranges, from each time on.
pub(super) fn follow_caller(
    file: &File,
    index: &Index,
    feed: &mut Feed,
) -> io::Result<Vec<(u64, NodeId)>> {
    let (mut launches, mut threads) =
        (HashMap::<_, usize>::default(), HashMap::<_, Vec<_>>::default());
    each_record(file, &index.gpu_chunks, |kind, _, mut payload| {
        let launch = payload.wides().filter(|_| kind == record::WORK);
        launch.into_iter().for_each(|[_, thread]| *launches.entry(thread as u32).or_default() += 1);
        Some(())
    })?;
    let mut note = |thread, node, ns: u64| {
        let positions: &mut Vec<(u64, NodeId)> = threads.entry(thread).or_default();
        positions.pop_if(|&mut (since, _)| ns.saturating_sub(since) < BRIEF_NS);
        positions.push((ns, node));
    };
    let mut aside = Feed::new(&Options::default(), Default::default(), Some(Gate::Closed), None);
    std::mem::swap(&mut aside.names, &mut feed.names);
    let replayed = replay::replay(file, index, &mut aside, Some(&mut note));
    feed.names = aside.names;
    replayed?;
    let tree = &feed.names.tree;
    let claim = |(thread, positions): &(u32, Vec<(u64, NodeId)>)| {
        let nodes = HashSet::from_iter(
            positions.iter().map(|&(_, node)| node).filter(|&node| node != Tree::ROOT),
        );
        Claim {
            forward_operators: 0,
            has_training_range: nodes
                .iter()
                .any(|&node| is_around_backward(&tree.label_of(node).name)),
            launches: launches.get(thread).copied().unwrap_or(0),
            is_main: Some(*thread) == index.origin.pid,
        }
    };
    let others = threads.into_iter().filter(|(thread, _)| !index.autograd.threads.contains(thread));
    let (_, positions) =
        others.max_by_key(|one| (claim(one), std::cmp::Reverse(one.0))).unwrap_or_default();
    Ok(positions.into_iter().map(|(ns, node)| (ns, parent_within(tree, node))).collect())
}

impl Autograd {
    /// The parent of an outermost range that begins at this time on one of autograd's threads.
    pub(super) fn parent(&self, ns: u64) -> NodeId {
        self.parents[..self.parents.partition_point(|&(since, _)| since <= ns)]
            .last()
            .map_or(Tree::ROOT, |last| last.1)
    }

    /// A launch's path starts at its own thread's outermost range, unless it has entered a context.
    #[inline]
    pub(super) fn adopt(&self, launch: Launch, tree: &mut Tree) -> Launch {
        if self.parents.is_empty() || !self.threads.contains(&launch.thread) {
            return launch;
        }
        let node = launch.node.zip(launch.ns).map(|(node, ns)| match self.parent(ns) {
            parent if tree.lineage(node).any(|above| above == parent) => node,
            parent => tree.graft(parent, node),
        });
        Launch { node, ..launch }
    }

    /// Gives the caller's positions to an autograd thread that was in no range of its own between two times.
    pub(super) fn give_positions(
        &self,
        origin: &Origin,
        thread: u32,
        [from, until]: [u64; 2],
        feed: &mut Feed,
    ) {
        let later =
            self.parents[self.parents.partition_point(|&(since, _)| since <= from)..].iter();
        for &(ns, node) in
            [(from, self.parent(from))].iter().chain(later.take_while(|its| its.0 <= until))
        {
            feed.emit(origin, Event::Position { thread, node, ns });
        }
    }
}
