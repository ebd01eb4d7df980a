//! Which rows a report shows. It changes no number.

use crate::names::{Label, NodeId, Tree};
use rangemark_format::is_within;

/// The default shows all. Texts match in any case, and those of one list are alternatives.
#[derive(Clone, Default, PartialEq)]
pub struct Filter {
    /// Only these domains, if any are given.
    pub domains: Vec<String>,
    /// Only names that contain any of these texts, if any are given.
    pub names: Vec<String>,
    /// Only the subtrees of names that contain any of these texts, if any are given.
    pub within: Vec<String>,
    /// All but the subtrees of names that contain any of these texts.
    pub exclude: Vec<String>,
    /// Paths of at most this many names.
    pub depth: Option<usize>,
    /// Only this many of the rows that pass, the first in the report's order.
    pub top: Option<usize>,
}

fn has_any(name: &str, parts: &[String]) -> bool {
    parts.iter().any(|part| name.to_lowercase().contains(&part.to_lowercase()))
}

/// What a path's ancestors decide about whether the path passes the filter.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) is_within: bool,
    is_cut_off: bool,
    depth: usize,
}

impl Place {
    pub(crate) fn is_shown(self) -> bool {
        self.is_within && !self.is_cut_off
    }
}

impl Filter {
    pub(crate) fn has_name(&self, name: &str) -> bool {
        self.names.is_empty() || has_any(name, &self.names)
    }

    /// Whether the filter leaves out some ranges' kernels.
    pub(crate) fn chooses_ranges(&self) -> bool {
        self.depth.is_some()
            || [&self.domains, &self.within, &self.exclude].iter().any(|list| !list.is_empty())
    }

    pub(crate) fn has_domain(&self, domain: &str) -> bool {
        let is_within = |wanted: &String| is_within(domain.as_bytes(), wanted.as_bytes());
        self.domains.is_empty() || self.domains.iter().any(is_within)
    }

    pub(crate) fn has_label(&self, label: &Label) -> bool {
        self.has_domain(&label.domain) && self.has_name(&label.name)
    }

    /// Adds the place of each node that `places` lacks.
    pub(crate) fn extend(&self, places: &mut Vec<Place>, tree: &Tree) {
        if places.is_empty() {
            places.push(Place { is_within: self.within.is_empty(), is_cut_off: false, depth: 0 });
        }
        for node in tree.paths().skip(places.len() - 1) {
            let (above, name) = (places[tree.parent(node).index()], &tree.label_of(node).name);
            places.push(Place {
                is_within: above.is_within || has_any(name, &self.within),
                is_cut_off: above.is_cut_off
                    || has_any(name, &self.exclude)
                    || self.depth.is_some_and(|depth| above.depth >= depth),
                depth: above.depth + 1,
            });
        }
    }

    /// Whether the kernels that a path launched pass, whatever their names. `places` are by node.
    pub(crate) fn has_launcher(&self, places: &[Place], tree: &Tree, node: NodeId) -> bool {
        let domain = if node == Tree::ROOT { "" } else { &tree.label_of(node).domain };
        places[node.index()].is_shown() && self.has_domain(domain)
    }

    /// Each node's place, by node.
    pub(crate) fn places(&self, tree: &Tree) -> Vec<Place> {
        let mut places = Vec::new();
        self.extend(&mut places, tree);
        places
    }
}
