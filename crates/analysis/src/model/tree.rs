//! The tree of paths. A node comes after its parent, so no walk needs recursion.

use super::Totals;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct NodeId(pub(super) u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LabelId(u32);

/// Equal names in different domains are different labels.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Label {
    pub(crate) name: Box<str>,
    pub(crate) domain: Box<str>,
}

pub(crate) struct Node {
    pub(super) parent: NodeId,
    pub(super) label: LabelId,
    pub(crate) totals: Totals,
    /// How many marks have this path.
    pub(crate) marks: u64,
}

pub(crate) struct Tree {
    pub(super) nodes: Vec<Node>,
    labels: IndexSet<Label, RandomState>,
    children: HashMap<(NodeId, LabelId), NodeId>,
    /// The part of a node's totals that has one value of the field that splits them.
    pub(super) parts: HashMap<NodeId, HashMap<usize, Totals>>,
    /// The same for calls without the field.
    pub(super) rests: HashMap<NodeId, Totals>,
    pub(crate) is_split: bool,
}

impl Default for Tree {
    fn default() -> Self {
        let root =
            Node { parent: Self::ROOT, label: LabelId(0), totals: Totals::default(), marks: 0 };
        Self {
            nodes: vec![root],
            labels: IndexSet::default(),
            children: HashMap::default(),
            parts: HashMap::default(),
            rests: HashMap::default(),
            is_split: false,
        }
    }
}

impl Tree {
    /// The empty path.
    pub(crate) const ROOT: NodeId = NodeId(0);

    pub(crate) fn label(&mut self, domain: &str, name: &str) -> LabelId {
        LabelId(
            self.labels.insert_full(Label { name: name.into(), domain: domain.into() }).0 as u32,
        )
    }

    pub(crate) fn label_of(&self, node: NodeId) -> &Label {
        &self.labels[self.node(node).label.0 as usize]
    }

    pub(super) fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node.0 as usize]
    }

    #[inline]
    pub(crate) fn child(&mut self, parent: NodeId, label: LabelId) -> NodeId {
        *self.children.entry((parent, label)).or_insert_with(|| {
            self.nodes.push(Node { parent, label, totals: Totals::default(), marks: 0 });
            NodeId(self.nodes.len() as u32 - 1)
        })
    }

    pub(crate) fn has_paths(&self) -> bool {
        self.nodes.len() > 1
    }

    /// The labels of a path, outermost first.
    pub(crate) fn path(&self, node: NodeId) -> Vec<&Label> {
        let nodes = std::iter::successors(Some(node), |&node| Some(self.node(node).parent));
        let mut labels: Vec<_> =
            nodes.take_while(|&node| node != Self::ROOT).map(|node| self.label_of(node)).collect();
        labels.reverse();
        labels
    }

    /// Changes a node's totals, and their part for the value `by`.
    #[inline]
    pub(super) fn update(&mut self, node: NodeId, by: Option<usize>, change: impl Fn(&mut Totals)) {
        change(&mut self.nodes[node.0 as usize].totals);
        if self.is_split {
            change(self.part_mut(node, by));
        }
    }

    pub(super) fn part_mut(&mut self, node: NodeId, by: Option<usize>) -> &mut Totals {
        match by {
            Some(value) => self.parts.entry(node).or_default().entry(value).or_default(),
            None => self.rests.entry(node).or_default(),
        }
    }

    pub(super) fn node_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node.0 as usize]
    }
}
