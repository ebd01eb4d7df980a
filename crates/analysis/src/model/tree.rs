//! The tree of paths. A node comes after its parent, so no walk needs recursion.

use super::{Naming, Totals};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct NodeId(pub(super) u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LabelId(u32);

impl NodeId {
    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Equal names in different domains are different labels.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Label {
    pub(crate) name: Box<str>,
    pub(crate) domain: Box<str>,
}

/// Where a range's marker stands.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Source {
    pub(crate) file: String,
    pub(crate) line: u32,
}

pub(crate) struct Node {
    pub(super) parent: NodeId,
    pub(super) label: LabelId,
    pub(crate) totals: Totals,
    /// How many marks have this path.
    pub(crate) marks: u64,
}

const RECENT: usize = 256;

pub(crate) struct Tree {
    pub(super) nodes: Vec<Node>,
    labels: IndexSet<Label, RandomState>,
    children: HashMap<(NodeId, LabelId), NodeId>,
    /// Some of those again, as a program spends its calls on few paths. The root is none.
    recent: [NodeId; RECENT],
    /// The part of a node's totals that has one value of the field that splits them.
    pub(super) parts: HashMap<NodeId, HashMap<usize, Totals>>,
    /// The same for calls without the field.
    pub(super) rests: HashMap<NodeId, Totals>,
    pub(crate) is_split: bool,
    pub(crate) naming: Naming,
    sources: HashMap<LabelId, Source>,
}

impl Default for Tree {
    fn default() -> Self {
        let root =
            Node { parent: Self::ROOT, label: LabelId(0), totals: Totals::default(), marks: 0 };
        Self {
            nodes: vec![root],
            labels: IndexSet::default(),
            children: HashMap::default(),
            recent: [Self::ROOT; RECENT],
            parts: HashMap::default(),
            rests: HashMap::default(),
            is_split: false,
            naming: Naming::default(),
            sources: HashMap::default(),
        }
    }
}

impl Tree {
    /// The empty path.
    pub(crate) const ROOT: NodeId = NodeId(0);

    pub(crate) fn label(&mut self, domain: &str, name: &str) -> LabelId {
        let label = Label { name: self.naming.of_range(name).into(), domain: domain.into() };
        LabelId(self.labels.insert_full(label).0 as u32)
    }

    /// The same labels, and no path.
    pub(super) fn without_paths(&self) -> Self {
        let (labels, sources) = (self.labels.clone(), self.sources.clone());
        Self {
            labels,
            sources,
            is_split: self.is_split,
            naming: self.naming.clone(),
            ..Self::default()
        }
    }

    /// The same paths under the same numbers, and no call.
    pub(crate) fn without_calls(&self) -> Self {
        let mut tree = self.without_paths();
        self.nodes.iter().skip(1).for_each(|node| _ = tree.child(node.parent, node.label));
        tree
    }

    /// The first that a label is given stays.
    pub(crate) fn add_source(&mut self, label: LabelId, source: Option<Source>) {
        if let Some(source) = source {
            self.sources.entry(label).or_insert(source);
        }
    }

    pub(super) fn source_of(&self, node: NodeId) -> Option<&Source> {
        self.sources.get(&self.node(node).label).filter(|_| node != Self::ROOT)
    }

    /// A node, and then each of its ancestors but the root.
    pub(super) fn lineage(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let nodes = std::iter::successors(Some(node), |&node| Some(self.node(node).parent));
        nodes.take_while(|&node| node != Self::ROOT)
    }

    pub(crate) fn parent(&self, node: NodeId) -> NodeId {
        self.node(node).parent
    }

    /// The longest path that both start with.
    pub(crate) fn common_ancestor(&self, mut a: NodeId, mut b: NodeId) -> NodeId {
        while a != b {
            let later = if a.0 > b.0 { &mut a } else { &mut b };
            *later = self.parent(*later);
        }
        a
    }

    /// Every node's totals, and their parts.
    pub(super) fn all_totals_mut(&mut self) -> impl Iterator<Item = &mut Totals> {
        let parts = self.parts.values_mut().flat_map(HashMap::values_mut);
        self.nodes
            .iter_mut()
            .map(|node| &mut node.totals)
            .chain(parts)
            .chain(self.rests.values_mut())
    }

    pub(crate) fn label_of(&self, node: NodeId) -> &Label {
        &self.labels[self.node(node).label.0 as usize]
    }

    pub(super) fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node.0 as usize]
    }

    #[inline(always)]
    pub(crate) fn child(&mut self, parent: NodeId, label: LabelId) -> NodeId {
        let place = (parent.0 as usize * 17 + label.0 as usize) % RECENT;
        let known = self.node(self.recent[place]);
        if self.recent[place] == Self::ROOT || (known.parent, known.label) != (parent, label) {
            self.recent[place] = self.find_child(parent, label);
        }
        self.recent[place]
    }

    #[inline(never)]
    fn find_child(&mut self, parent: NodeId, label: LabelId) -> NodeId {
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
        let mut labels: Vec<_> = self.lineage(node).map(|node| self.label_of(node)).collect();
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
