//! The tree in the order that reports show it: depth first, the longest sibling first.

use super::tree::Label;
use super::{Metric, NodeId, Profile, Subject, Totals, Tree, Value};

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    profile: &'a Profile,
    tree: &'a Tree,
    pub(crate) node: NodeId,
    /// 0 for an outermost range.
    pub(crate) depth: usize,
    pub(crate) is_last_child: bool,
    pub(crate) has_children: bool,
    pub(crate) label: &'a Label,
    pub(crate) totals: &'a Totals,
    pub(crate) marks: u64,
    /// Its time, or its children's where that is more and its own is not all known.
    pub(crate) weight: u64,
    /// What it is sorted by, the largest first.
    pub(super) order: f64,
    /// The time that its share is of. None if it or an ancestor took longer than its parent, and
    /// so is no part of that time.
    whole_ns: Option<u64>,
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
        self.tree.path(self.node)
    }

    pub(crate) fn parent_domain(&self) -> Option<&'a str> {
        (self.depth > 0).then(|| &*self.tree.label_of(self.tree.node(self.node).parent).domain)
    }

    pub(crate) fn subject(&self) -> Subject<'a> {
        Subject {
            whole_ns: self.whole_ns,
            is_flat: !std::ptr::eq(self.tree, &self.profile.tree),
            source: self.tree.source_of(self.node),
            ..Subject::of(self.profile, self.totals)
        }
    }

    /// Its part for each value of the field that splits totals, then the part without the field.
    /// Where no call has the field, that is the whole.
    pub(crate) fn parts(&self) -> Vec<(Option<&'a Value>, Subject<'a>)> {
        let whole = self.subject();
        let Some(parts) = self.tree.parts.get(&self.node) else { return vec![(None, whole)] };
        let mut parts: Vec<_> = parts
            .iter()
            .map(|(&value, totals)| (Some(&self.profile.by_values[value]), totals))
            .collect();
        parts.sort_by_key(|(value, _)| *value);
        parts.extend(self.tree.rests.get(&self.node).map(|totals| (None, totals)));
        parts.into_iter().map(|(value, totals)| (value, Subject { totals, ..whole })).collect()
    }
}

/// For each node with anything in or under it, its time. A range that never ended has at least
/// its children's.
fn weights(tree: &Tree, time: fn(&Totals) -> u64) -> Vec<Option<u64>> {
    let mut weights = vec![None::<u64>; tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate().skip(1).rev() {
        let (totals, children) = (&node.totals, weights[index]);
        if children.is_some() || totals.has_calls() || node.marks > 0 {
            let has_all_its_time = totals.calls > 0 && totals.open == 0;
            let weight = time(totals).max(children.filter(|_| !has_all_its_time).unwrap_or(0));
            weights[index] = Some(weight);
            let parent = &mut weights[node.parent.0 as usize];
            *parent = Some(parent.unwrap_or(0).saturating_add(weight));
        }
    }
    weights
}

impl Profile {
    /// The time of all outermost ranges.
    pub(crate) fn whole_ns(&self) -> u64 {
        weights(&self.tree, |totals| totals.total_ns)[0].unwrap_or(0)
    }

    /// Whether any range has a call, ended or not.
    pub(crate) fn has_ranges(&self) -> bool {
        self.tree.nodes.iter().skip(1).any(|node| node.totals.has_calls())
    }

    pub(crate) fn has_ended_calls(&self) -> bool {
        self.tree.nodes.iter().any(|node| node.totals.calls > 0)
    }

    /// Those of the view that pass the filter.
    pub(crate) fn rows(&self) -> Vec<Row<'_>> {
        self.flat.as_ref().map_or_else(|| self.tree_rows(), |flat| self.flat_rows(flat))
    }

    pub(crate) fn tree_rows(&self) -> Vec<Row<'_>> {
        let places = self.filter.places(&self.tree);
        let rows = self.sorted_rows(&self.tree, |totals| totals.total_ns);
        self.filter.apply(rows, |node| places[node.0 as usize].is_shown())
    }

    /// `flat` is from [`Self::flattened`].
    pub(crate) fn flat_rows<'a>(&'a self, flat: &'a Tree) -> Vec<Row<'a>> {
        self.filter.apply(self.sorted_rows(flat, |totals| totals.self_ns), |_| true)
    }

    fn sorted_rows<'a>(&'a self, tree: &'a Tree, time: fn(&Totals) -> u64) -> Vec<Row<'a>> {
        let shown = self.shown();
        let metrics = Metric::all(&shown);
        let sort = self.view.sort.as_ref().and_then(|name| Metric::find(&metrics, name).ok());
        self.rows_of(tree, &weights(tree, time), sort)
    }

    /// The whole tree.
    pub(crate) fn all_rows(&self) -> Vec<Row<'_>> {
        self.rows_of(&self.tree, &weights(&self.tree, |totals| totals.total_ns), None)
    }

    fn rows_of<'a>(
        &'a self,
        tree: &'a Tree,
        weights: &[Option<u64>],
        sort: Option<&Metric<'_>>,
    ) -> Vec<Row<'a>> {
        let parent = |node: NodeId| tree.node(node).parent.0;
        let (mut shown, mut is_part) = (Vec::new(), vec![true; weights.len()]);
        for (index, weight) in weights.iter().enumerate().skip(1) {
            let (node, Some(weight)) = (NodeId(index as u32), *weight) else { continue };
            let above = parent(node) as usize;
            is_part[index] = is_part[above] && Some(weight) <= weights[above];
            let row = Row {
                profile: self,
                tree,
                node,
                depth: 0,
                is_last_child: false,
                has_children: false,
                label: tree.label_of(node),
                totals: &tree.node(node).totals,
                marks: tree.node(node).marks,
                weight,
                order: weight as f64,
                whole_ns: weights[0].filter(|_| is_part[index]),
                is_match: true,
            };
            shown.push(Row { order: sort.map_or(row.order, |by| by.order(&row.subject())), ..row });
        }
        shown.sort_by(|a, b| {
            let by_order = b.order.total_cmp(&a.order).then(b.weight.cmp(&a.weight));
            parent(a.node).cmp(&parent(b.node)).then(by_order).then_with(|| a.label.cmp(b.label))
        });
        let children = |node: NodeId| {
            &shown[shown.partition_point(|other| parent(other.node) < node.0)
                ..shown.partition_point(|other| parent(other.node) <= node.0)]
        };

        let mut rows = Vec::with_capacity(shown.len());
        let mut pending = vec![children(Tree::ROOT)];
        while let Some(siblings) = pending.pop() {
            let Some((row, later)) = siblings.split_first() else { continue };
            let (depth, below) = (pending.len(), children(row.node));
            rows.push(Row {
                depth,
                is_last_child: later.is_empty(),
                has_children: !below.is_empty(),
                ..*row
            });
            pending.extend([later, below]);
        }
        rows
    }
}
