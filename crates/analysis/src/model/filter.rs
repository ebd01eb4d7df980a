//! Which rows a report shows. It changes no number.

use super::{Label, NodeId, Row, Tree};

/// The default shows all. Texts match in any case, and those of one list are alternatives.
#[derive(Clone, Default)]
pub struct Filter {
    /// Any of these, if there are any.
    pub domains: Vec<String>,
    /// Names that contain any of these, if there are any.
    pub names: Vec<String>,
    /// Only the subtrees of names that contain any of these, if there are any.
    pub within: Vec<String>,
    /// All but the subtrees of names that contain any of these.
    pub exclude: Vec<String>,
    /// Paths of at most this many names.
    pub depth: Option<usize>,
    /// Of those, the first in the report's order.
    pub top: Option<usize>,
}

fn has_any(name: &str, parts: &[String]) -> bool {
    parts.iter().any(|part| name.to_lowercase().contains(&part.to_lowercase()))
}

/// What a path's ancestors make of it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) is_within: bool,
    is_cut_off: bool,
    depth: usize,
}

impl Place {
    pub(super) fn is_shown(self) -> bool {
        self.is_within && !self.is_cut_off
    }
}

impl Filter {
    pub(super) fn has_name(&self, name: &str) -> bool {
        self.names.is_empty() || has_any(name, &self.names)
    }

    /// Whether it leaves out some ranges' kernels.
    pub(super) fn chooses_ranges(&self) -> bool {
        self.depth.is_some()
            || [&self.domains, &self.within, &self.exclude].iter().any(|list| !list.is_empty())
    }

    pub(super) fn has_domain(&self, domain: &str) -> bool {
        self.domains.is_empty() || self.domains.iter().any(|wanted| wanted == domain)
    }

    pub(super) fn has_label(&self, label: &Label) -> bool {
        self.has_domain(&label.domain) && self.has_name(&label.name)
    }

    /// Adds the place of each node that `places` lacks.
    pub(super) fn extend(&self, places: &mut Vec<Place>, tree: &Tree) {
        if places.is_empty() {
            places.push(Place { is_within: self.within.is_empty(), is_cut_off: false, depth: 0 });
        }
        for index in places.len()..tree.nodes.len() {
            let above = places[tree.nodes[index].parent.0 as usize];
            let name = &tree.label_of(NodeId(index as u32)).name;
            places.push(Place {
                is_within: above.is_within || has_any(name, &self.within),
                is_cut_off: above.is_cut_off
                    || has_any(name, &self.exclude)
                    || self.depth.is_some_and(|depth| above.depth >= depth),
                depth: above.depth + 1,
            });
        }
    }

    /// By node.
    pub(super) fn places(&self, tree: &Tree) -> Vec<Place> {
        let mut places = Vec::new();
        self.extend(&mut places, tree);
        places
    }

    /// The rows that match, with their ancestors for a tree to hang them on.
    pub(super) fn apply<'a>(
        &self,
        mut rows: Vec<Row<'a>>,
        is_placed: impl Fn(NodeId) -> bool,
    ) -> Vec<Row<'a>> {
        let admits = |row: &Row<'_>| is_placed(row.node) && self.has_label(row.label);
        let mut matches: Vec<_> = (0..rows.len()).filter(|&index| admits(&rows[index])).collect();
        if let Some(top) = self.top {
            matches.sort_by(|&a, &b| rows[b].order.total_cmp(&rows[a].order));
            matches.truncate(top);
        }
        if matches.len() == rows.len() {
            return rows;
        }
        rows.iter_mut().for_each(|row| row.is_match = false);
        matches.into_iter().for_each(|index| rows[index].is_match = true);
        // Backwards, a row is an ancestor of one that is kept if it is the first that is less deep.
        let (mut kept, mut has_sibling) = (Vec::<Row<'_>>::new(), Vec::new());
        for mut row in rows.into_iter().rev() {
            if row.is_match || kept.last().is_some_and(|next| next.depth > row.depth) {
                has_sibling.resize(row.depth + 1, false);
                row.is_last_child = !std::mem::replace(&mut has_sibling[row.depth], true);
                kept.push(row);
            }
        }
        kept.reverse();
        kept
    }
}
