//! Recursive calls in a window that leaves out the call around them.
//!
//! The flat view counts a call within another of its name only once. One whose outer call began
//! before `--from` is in no other's total, so it has to count by itself.

use super::{Call, NodeId, Profile, Totals};
use foldhash::HashMap;

/// A path, and the part of its totals where they are split. None is the whole.
pub(super) type Whose = (NodeId, Option<Option<usize>>);

#[derive(Default)]
pub(super) struct Recursion {
    /// The inner calls so far, by the process, thread and path of an outer one that has not ended.
    inner: HashMap<(usize, u32, NodeId), HashMap<Whose, Totals>>,
    /// Those whose outer call was left out.
    pub(super) uncovered: HashMap<Whose, Vec<Totals>>,
}

impl Profile {
    /// Takes each call as it ends. `part` is None for one that is left out.
    pub(super) fn note_recursion(
        &mut self,
        node: NodeId,
        call: &Call<'_>,
        part: Option<Option<usize>>,
    ) {
        let Some(recursion) = &mut self.recursion else { return };
        let key = |node| (call.origin.number, call.start.0, node);
        let inner = recursion.inner.remove(&key(node));
        if part.is_none() {
            for (whose, totals) in inner.into_iter().flatten() {
                recursion.uncovered.entry(whose).or_default().push(totals);
            }
            return;
        }
        let is_namesake =
            |&above: &NodeId| self.tree.node(above).label == self.tree.node(node).label;
        if let Some(outer) = self.tree.lineage(node).skip(1).find(is_namesake) {
            let inner = recursion.inner.entry(key(outer)).or_default();
            for part in [None, part] {
                inner.entry((node, part)).or_default().add(call);
            }
        }
    }
}
