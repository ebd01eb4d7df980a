//! The tree in the order that reports show it: depth first, the longest sibling first.

use super::tree::Label;
use super::{NodeId, Profile, Totals, Tree, Value};
use std::cmp::Reverse;

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    profile: &'a Profile,
    node: NodeId,
    /// 0 for an outermost range.
    pub(crate) depth: usize,
    pub(crate) is_last_child: bool,
    pub(crate) has_children: bool,
    pub(crate) label: &'a Label,
    pub(crate) totals: &'a Totals,
    pub(crate) marks: u64,
    /// Its time, or its children's where that is more and its own is not all known.
    pub(crate) weight: u64,
    /// The time that its share is of. None if it or an ancestor took longer than its parent, and
    /// so is no part of that time.
    pub(crate) whole_ns: Option<u64>,
    /// False for a row that a filter keeps only for its descendants.
    pub(crate) is_match: bool,
}

impl<'a> Row<'a> {
    /// False where the path has only marks.
    pub(crate) fn is_range(&self) -> bool {
        self.totals.has_calls() || self.has_children
    }

    /// The names, outermost first.
    pub(crate) fn path(&self) -> Vec<&'a str> {
        self.labels().into_iter().map(|label| &*label.name).collect()
    }

    pub(crate) fn labels(&self) -> Vec<&'a Label> {
        self.profile.tree.path(self.node)
    }

    pub(crate) fn parent_domain(&self) -> Option<&'a str> {
        let tree = &self.profile.tree;
        (self.depth > 0).then(|| &*tree.label_of(tree.node(self.node).parent).domain)
    }

    /// The totals for each value of the field that splits them, then those without the field.
    /// Where no call has the field, that is the whole.
    pub(crate) fn parts(&self) -> Vec<(Option<&'a Value>, &'a Totals)> {
        let tree = &self.profile.tree;
        let Some(parts) = tree.parts.get(&self.node) else { return vec![(None, self.totals)] };
        let mut parts: Vec<_> = parts
            .iter()
            .map(|(&value, totals)| (Some(&self.profile.by_values[value]), totals))
            .collect();
        parts.sort_by_key(|(value, _)| *value);
        parts.extend(tree.rests.get(&self.node).map(|totals| (None, totals)));
        parts
    }
}

impl Profile {
    /// For each node with anything in or under it, its time. A range that never ended has at least
    /// its children's.
    fn weights(&self) -> Vec<Option<u64>> {
        let mut weights = vec![None::<u64>; self.tree.nodes.len()];
        for (index, node) in self.tree.nodes.iter().enumerate().skip(1).rev() {
            let (totals, children) = (&node.totals, weights[index]);
            if children.is_some() || totals.has_calls() || node.marks > 0 {
                let has_all_its_time = totals.calls > 0 && totals.open == 0;
                let weight =
                    totals.total_ns.max(children.filter(|_| !has_all_its_time).unwrap_or(0));
                weights[index] = Some(weight);
                let parent = &mut weights[node.parent.0 as usize];
                *parent = Some(parent.unwrap_or(0).saturating_add(weight));
            }
        }
        weights
    }

    /// The time of all outermost ranges, which shares are shares of.
    pub(crate) fn whole_ns(&self) -> u64 {
        self.weights()[0].unwrap_or(0)
    }

    /// Those that pass the filter.
    pub(crate) fn rows(&self) -> Vec<Row<'_>> {
        self.filter.apply(self.all_rows())
    }

    pub(crate) fn all_rows(&self) -> Vec<Row<'_>> {
        let (tree, weights) = (&self.tree, self.weights());
        let parent = |node: NodeId| tree.node(node).parent.0;
        let mut shown: Vec<_> = (1..weights.len())
            .filter(|&index| weights[index].is_some())
            .map(|index| NodeId(index as u32))
            .collect();
        shown.sort_by_key(|&node| {
            (parent(node), Reverse(weights[node.0 as usize]), tree.label_of(node))
        });
        let children = |node: NodeId| {
            &shown[shown.partition_point(|&other| parent(other) < node.0)
                ..shown.partition_point(|&other| parent(other) <= node.0)]
        };

        let mut rows = Vec::with_capacity(shown.len());
        let mut pending = vec![children(Tree::ROOT)];
        let mut is_part = vec![true; weights.len()];
        while let Some(siblings) = pending.pop() {
            let Some((&node, later)) = siblings.split_first() else { continue };
            let (own, above) = (node.0 as usize, parent(node) as usize);
            is_part[own] = is_part[above] && weights[own] <= weights[above];
            rows.push(Row {
                profile: self,
                node,
                depth: pending.len(),
                is_last_child: later.is_empty(),
                has_children: !children(node).is_empty(),
                label: tree.label_of(node),
                totals: &tree.node(node).totals,
                marks: tree.node(node).marks,
                weight: weights[node.0 as usize].unwrap_or(0),
                whole_ns: weights[0].filter(|_| is_part[own]),
                is_match: true,
            });
            pending.extend([later, children(node)]);
        }
        rows
    }
}
