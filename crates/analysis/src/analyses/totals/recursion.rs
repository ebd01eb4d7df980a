//! Recursive calls in a window that leaves out the call around them.
//!
//! The flat view counts a call within another of its name only once. A call whose outer call began
//! before `--from` is in no other call's total, so it has to count by itself.

use super::Totals;
use crate::event::{Call, Origin};
use crate::names::{NodeId, Places, Tree};
use foldhash::HashMap;

/// A path, and the part of its totals where they are split. None is the whole.
type Whose = (NodeId, Option<Option<usize>>);

#[derive(Default)]
pub(crate) struct Recursion {
    /// The inner calls so far, by the process, thread and path of an outer call that has not ended.
    inner: HashMap<(usize, u32, NodeId), HashMap<Whose, Totals>>,
    /// The inner calls whose outer call was left out.
    pub(crate) uncovered: HashMap<Whose, Vec<Totals>>,
}

impl Recursion {
    /// Takes each call as it ends. `part` is None for a call that is left out.
    pub(super) fn note(
        &mut self,
        (tree, origin): (&Tree, &Origin),
        node: NodeId,
        call: &Call<'_>,
        part: Option<Option<usize>>,
    ) {
        let key = |node| (origin.number, call.start.0, node);
        let inner = self.inner.remove(&key(node));
        if part.is_none() {
            for (whose, totals) in inner.into_iter().flatten() {
                self.uncovered.entry(whose).or_default().push(totals);
            }
            return;
        }
        let is_namesake = |&above: &NodeId| tree.label_id(above) == tree.label_id(node);
        if let Some(outer) = tree.lineage(node).skip(1).find(is_namesake) {
            let inner = self.inner.entry(key(outer)).or_default();
            for part in [None, part] {
                inner.entry((node, part)).or_default().add(origin, call);
            }
        }
    }

    pub(super) fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        for ((node, part), all) in other.uncovered {
            let part = part.map_or(Some(None), |by| places.by_value(by).map(Some))?;
            let mut sum = Totals::default();
            all.iter().try_for_each(|totals| sum.merge(totals, places))?;
            self.uncovered.entry((places.node(node)?, part)).or_default().push(sum);
        }
        Some(())
    }
}
