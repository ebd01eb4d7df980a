//! What a report lists, in which order and with which columns.

use super::{GivenPeaks, Metric, Profile};
use crate::analyses::totals::{PathTotals, Totals};
use crate::names::{NodeId, Tree};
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
    /// Each device and each finding.
    Why,
}

/// The default is the tree, the longest first, with the rows and columns that have something to show.
#[derive(Clone, Default)]
pub struct View {
    /// What has a row.
    pub listing: Listing,
    /// The column to sort by, the largest first.
    pub sort: Option<String>,
    /// The columns to show, if not the usual ones.
    pub columns: Vec<String>,
    /// Whether a table has also the rows that matter to no column.
    pub shows_all: bool,
    /// What to hold rates against, in place of the devices' own peaks.
    pub peaks: GivenPeaks,
}

/// One outermost node for each label.
pub(crate) struct Flat {
    pub(super) tree: Tree,
    pub(super) totals: PathTotals,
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

    /// The flat view of the paths that pass the filter. A call within another of its name adds to no total.
    pub(crate) fn flattened(&self) -> Flat {
        let (tree, all, same) = (&self.names.tree, &self.analyses.totals, self.names.own_places());
        let mut flat = Flat { tree: tree.without_paths(), totals: PathTotals::default() };
        flat.totals.get_mut(Tree::ROOT);
        let places = self.filter.places(tree);
        let is_shown = |node: &NodeId| places[node.index()].is_shown();
        for node in tree.paths().filter(is_shown) {
            let (label, callers) =
                (tree.label_id(node), tree.lineage(node).skip(1).filter(is_shown));
            let mut namesakes = callers.filter(|&above| tree.label_id(above) == label).peekable();
            // A caller that never ended has its descendants' GPU work, and none of their time.
            let is_outermost = namesakes.peek().is_none();
            let is_covered = namesakes.any(|above| self.totals(above).calls > 0);
            let add = |sum: &mut Totals, more: &Totals, part| {
                let mut uncovered = Totals::default();
                let each = all.recursion.iter().filter_map(|all| all.uncovered.get(&(node, part)));
                each.flatten().for_each(|some| _ = uncovered.merge(some, &same));
                sum.merge(
                    is_covered.then(|| more.nested(&uncovered)).as_ref().unwrap_or(more),
                    &same,
                );
                if is_outermost {
                    sum.add_descendants(more, &same);
                }
            };
            let row = flat.tree.child(Tree::ROOT, label);
            add(flat.totals.get_mut(row), self.totals(node), None);
            for (&by, part) in all.parts.iter().filter_map(|all| all.totals.get(&node)).flatten() {
                add(flat.totals.parts.get_or_insert_default().get_mut(row, by), part, Some(by));
            }
        }
        flat
    }
}
