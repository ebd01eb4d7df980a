//! What a report lists, in which order and with which columns.

use super::saved::Places;
use super::{Metric, NodeId, Profile, Totals, Tree};
use anyhow::Result;

/// What has a row.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Listing {
    /// Each path.
    #[default]
    Tree,
    /// Each domain and name.
    Flat,
    /// Each kernel.
    Kernels,
}

/// The default is the tree, the longest first, with the columns that have something to show.
#[derive(Clone, Default)]
pub struct View {
    /// What has a row.
    pub listing: Listing,
    /// The column to sort by, the largest first.
    pub sort: Option<String>,
    /// The columns to show, if not the usual ones.
    pub columns: Vec<String>,
}

impl Profile {
    /// Sets the view, once the filter and the derived counters are in place.
    pub fn arrange(&mut self, view: View) -> Result<()> {
        self.flat = (view.listing == Listing::Flat).then(|| self.flattened());
        self.view = view;
        let shown = self.shown();
        let metrics = self.metrics(&shown);
        let mut names = self.view.sort.iter().chain(&self.view.columns);
        names.try_for_each(|name| Metric::find(&metrics, name).map(drop))
    }

    /// Whether kernels are listed: because they were asked for, or are all that there is.
    pub(crate) fn lists_kernels(&self) -> bool {
        let outside = self.outside_totals().gpu.as_ref();
        self.view.listing == Listing::Kernels
            || (outside.is_some_and(|gpu| gpu.own.launches(0) > 0) && !self.has_ranges())
    }

    pub(crate) fn listing(&self) -> Listing {
        if self.lists_kernels() { Listing::Kernels } else { self.view.listing }
    }

    /// One outermost node for each label. A call within another of its name adds to no total.
    pub(crate) fn flattened(&self) -> Tree {
        let (tree, mut flat) = (&self.tree, self.tree.without_paths());
        let same = Vec::from_iter(0..self.columns.len().max(self.reasons.len()));
        let names = Vec::from_iter(0..self.gpu.names.len() as u32);
        let same = Places { columns: &same, reasons: &same, names: &names, first_process: 0 };
        let places = self.filter.places(tree);
        let is_shown = |node: &NodeId| places[node.0 as usize].is_shown();
        for id in (1..tree.nodes.len() as u32).map(NodeId).filter(is_shown) {
            let node = tree.node(id);
            let callers = tree.lineage(node.parent).filter(is_shown).map(|above| tree.node(above));
            let mut namesakes = callers.filter(|above| above.label == node.label).peekable();
            // A caller that never ended has its descendants' GPU work, and none of their time.
            let is_outermost = namesakes.peek().is_none();
            let is_covered = namesakes.any(|above| above.totals.calls > 0);
            let add = |sum: &mut Totals, more: &Totals, part| {
                let mut uncovered = Totals::default();
                let each = self.recursion.iter().filter_map(|all| all.uncovered.get(&(id, part)));
                each.flatten().for_each(|some| _ = uncovered.merge(some, &same));
                sum.merge(
                    is_covered.then(|| more.nested(&uncovered)).as_ref().unwrap_or(more),
                    &same,
                );
                if let Some(gpu) = more.gpu.as_ref().filter(|_| is_outermost) {
                    sum.gpu.get_or_insert_default().all.add(&gpu.all, Some, Some);
                }
            };
            let row = flat.child(Tree::ROOT, node.label);
            let sum = flat.node_mut(row);
            sum.marks = sum.marks.saturating_add(node.marks);
            add(&mut sum.totals, &node.totals, None);
            let parts =
                tree.parts.get(&id).into_iter().flatten().map(|(&by, part)| (Some(by), part));
            for (by, part) in parts.chain(tree.rests.get(&id).map(|rest| (None, rest))) {
                add(flat.part_mut(row, by), part, Some(by));
            }
        }
        flat
    }
}
