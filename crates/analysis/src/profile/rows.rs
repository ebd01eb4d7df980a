//! The tree in the order that reports show it: depth first, the longest sibling first.

use super::{Flat, Metric, Profile, Subject};
use crate::analyses::totals::{PathTotals, Totals};
use crate::event::Value;
use crate::names::{Label, NodeId, Tree};

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    profile: &'a Profile,
    tree: &'a Tree,
    all: &'a PathTotals,
    pub(crate) node: NodeId,
    /// 0 for an outermost range.
    pub(crate) depth: usize,
    pub(crate) is_last_child: bool,
    pub(crate) has_children: bool,
    pub(crate) label: &'a Label,
    pub(crate) totals: &'a Totals,
    /// The row's time, or its children's time where that is more and the row's own time is not all known.
    pub(crate) weight: u64,
    /// What the row is sorted by, the largest first.
    pub(super) order: f64,
    /// The time that the row's share is of. None if the row or an ancestor took longer than its parent, and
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
        self.tree.path(self.node)
    }

    pub(crate) fn parent_domain(&self) -> Option<&'a str> {
        (self.depth > 0).then(|| &*self.tree.label_of(self.tree.parent(self.node)).domain)
    }

    pub(crate) fn subject(&self) -> Subject<'a> {
        Subject {
            whole_ns: self.whole_ns,
            is_flat: !std::ptr::eq(self.tree, &self.profile.names.tree),
            source: self.tree.source_of(self.node),
            ..Subject::of(self.profile, self.totals)
        }
    }

    /// The row's part for each value of the field that splits totals, then the part without the field.
    /// Where no call has the field, the only part is the whole row.
    pub(crate) fn parts(&self) -> Vec<(Option<&'a Value>, Subject<'a>)> {
        let whole = self.subject();
        let parts = self.all.parts.as_ref().and_then(|all| all.totals.get(&self.node));
        let Some(parts) = parts.filter(|parts| parts.keys().any(Option::is_some)) else {
            return vec![(None, whole)];
        };
        let values = &self.profile.names.by_values;
        let part = |(by, totals): (&Option<usize>, _)| {
            (by.map(|by| &values[by]), Subject { totals, ..whole })
        };
        let mut parts = Vec::from_iter(parts.iter().map(part));
        parts.sort_by_key(|&(value, _)| (value.is_none(), value));
        parts
    }
}

/// The rows that pass, with their ancestors for a tree to hang them on.
pub(crate) fn retained<'a>(rows: &[Row<'a>], passes: impl Fn(usize) -> bool) -> Vec<Row<'a>> {
    // Backwards, a row is an ancestor of a kept row if it is the first row that is less deep.
    let (mut kept, mut has_sibling) = (Vec::<Row<'_>>::new(), Vec::new());
    for (place, &(mut row)) in rows.iter().enumerate().rev() {
        if passes(place) || kept.last().is_some_and(|next| next.depth > row.depth) {
            has_sibling.resize(row.depth + 1, false);
            row.is_last_child = !std::mem::replace(&mut has_sibling[row.depth], true);
            kept.push(row);
        }
    }
    kept.reverse();
    kept
}

/// For each node with anything in or under it, its time. A range that never ended has at least
/// its children's time.
fn weights(tree: &Tree, all: &PathTotals, time: fn(&Totals) -> u64) -> Vec<Option<u64>> {
    let mut weights = vec![None::<u64>; tree.len()];
    for node in tree.paths().rev() {
        let (totals, children) = (&all.by_node[node.index()], weights[node.index()]);
        if children.is_some() || totals.has_calls() || totals.marks > 0 {
            let has_all_its_time = totals.calls > 0 && totals.open == 0;
            let weight = time(totals).max(children.filter(|_| !has_all_its_time).unwrap_or(0));
            weights[node.index()] = Some(weight);
            let parent = &mut weights[tree.parent(node).index()];
            *parent = Some(parent.unwrap_or(0).saturating_add(weight));
        }
    }
    weights
}

impl Profile {
    /// The time of all outermost ranges.
    pub(crate) fn whole_ns(&self) -> u64 {
        weights(&self.names.tree, &self.analyses.totals, |totals| totals.total_ns)[0].unwrap_or(0)
    }

    /// Whether any range has a call, ended or not.
    pub(crate) fn has_ranges(&self) -> bool {
        self.analyses.totals.by_node.iter().skip(1).any(Totals::has_calls)
    }

    pub(crate) fn has_ended_calls(&self) -> bool {
        self.analyses.totals.by_node.iter().any(|totals| totals.calls > 0)
    }

    /// The rows of the view that pass the filter.
    pub(crate) fn rows(&self) -> Vec<Row<'_>> {
        self.flat.as_ref().map_or_else(|| self.tree_rows(), |flat| self.flat_rows(flat))
    }

    pub(crate) fn tree_rows(&self) -> Vec<Row<'_>> {
        let places = self.filter.places(&self.names.tree);
        let rows =
            self.sorted_rows(&self.names.tree, &self.analyses.totals, |totals| totals.total_ns);
        self.filtered(rows, |node| places[node.index()].is_shown())
    }

    pub(crate) fn flat_rows<'a>(&'a self, flat: &'a Flat) -> Vec<Row<'a>> {
        self.filtered(self.sorted_rows(&flat.tree, &flat.totals, |totals| totals.self_ns), |_| true)
    }

    /// The flat view's rows that pass the filter. Rows that only `--top` leaves out are included, with `is_match` false.
    pub(crate) fn flat_rows_before_top(&self) -> Vec<Row<'_>> {
        let shown = foldhash::HashSet::from_iter(self.rows().into_iter().map(|row| row.node));
        let all = self
            .flat
            .iter()
            .flat_map(|flat| self.sorted_rows(&flat.tree, &flat.totals, |totals| totals.self_ns));
        let rows = all.filter(|row| row.is_range() && self.filter.has_label(row.label));
        rows.map(|row| Row { is_match: shown.contains(&row.node), ..row }).collect()
    }

    /// The rows that match, with their ancestors.
    fn filtered<'a>(
        &self,
        mut rows: Vec<Row<'a>>,
        is_placed: impl Fn(NodeId) -> bool,
    ) -> Vec<Row<'a>> {
        let admits = |row: &Row<'_>| is_placed(row.node) && self.filter.has_label(row.label);
        let mut matches: Vec<_> = (0..rows.len()).filter(|&index| admits(&rows[index])).collect();
        if let Some(top) = self.filter.top {
            matches.sort_by(|&a, &b| rows[b].order.total_cmp(&rows[a].order));
            matches.truncate(top);
        }
        if matches.len() == rows.len() {
            return rows;
        }
        rows.iter_mut().for_each(|row| row.is_match = false);
        matches.into_iter().for_each(|index| rows[index].is_match = true);
        retained(&rows, |place| rows[place].is_match)
    }

    fn sorted_rows<'a>(
        &'a self,
        tree: &'a Tree,
        all: &'a PathTotals,
        time: fn(&Totals) -> u64,
    ) -> Vec<Row<'a>> {
        let shown = self.shown();
        let metrics = Metric::all(&shown);
        let sort = self.view.sort.as_ref().and_then(|name| Metric::find(&metrics, name).ok());
        self.rows_of((tree, all), time, sort)
    }

    /// Whether no range was recorded.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.all_rows().is_empty()
    }

    /// The whole tree.
    pub(crate) fn all_rows(&self) -> Vec<Row<'_>> {
        self.rows_of((&self.names.tree, &self.analyses.totals), |totals| totals.total_ns, None)
    }

    fn rows_of<'a>(
        &'a self,
        (tree, all): (&'a Tree, &'a PathTotals),
        time: fn(&Totals) -> u64,
        sort: Option<&Metric<'_>>,
    ) -> Vec<Row<'a>> {
        let (weights, parent) = (weights(tree, all, time), |node: NodeId| tree.parent(node));
        let (mut shown, mut is_part) = (Vec::new(), vec![true; weights.len()]);
        for node in tree.paths() {
            let (index, above) = (node.index(), parent(node).index());
            let Some(weight) = weights[index] else { continue };
            is_part[index] = is_part[above] && Some(weight) <= weights[above];
            let row = Row {
                profile: self,
                tree,
                all,
                node,
                depth: 0,
                is_last_child: false,
                has_children: false,
                label: tree.label_of(node),
                totals: &all.by_node[index],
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
            &shown[shown.partition_point(|other| parent(other.node) < node)
                ..shown.partition_point(|other| parent(other.node) <= node)]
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
