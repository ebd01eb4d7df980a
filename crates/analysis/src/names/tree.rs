//! The tree of paths. A node comes after its parent, so no walk needs recursion.

use crate::Naming;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct NodeId(u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct LabelId(u32);

impl NodeId {
    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Equal names in different domains are different labels.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Label {
    pub(crate) name: Box<str>,
    pub(crate) domain: Box<str>,
}

/// Where a range's marker stands.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Source {
    pub(crate) file: String,
    pub(crate) line: u32,
    /// Further markers of the same name, whose calls cannot be told apart from this marker's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) others: Vec<Source>,
}

impl Source {
    const MOST_NAMED: usize = 2;

    fn add(&mut self, mut more: Self) {
        let others = std::mem::take(&mut more.others);
        // A header has several spellings of its path.
        let place = |it: &Self| (it.line, it.file.rsplit('/').next().map(str::to_owned));
        for other in [more].into_iter().chain(others) {
            let is_new = self.others.iter().chain([&*self]).all(|it| place(it) != place(&other));
            if is_new && self.others.len() <= Self::MOST_NAMED {
                self.others.push(other);
            }
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // A dependency's path starts at its crate.
        let in_registry =
            self.file.split_once("/registry/src/").and_then(|(_, it)| it.split_once('/'));
        write!(f, "{}:{}", in_registry.map_or(&*self.file, |(_, path)| path), self.line)?;
        self.others.iter().take(Self::MOST_NAMED).try_for_each(|other| write!(f, " or {other}"))?;
        f.write_str(if self.others.len() > Self::MOST_NAMED { " or elsewhere" } else { "" })
    }
}

const RECENT: usize = 256;

/// A tree that comes from a totals file has no indexes, and is good only for merging into another tree.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tree {
    /// Each node's parent and label.
    nodes: Vec<(NodeId, LabelId)>,
    labels: IndexSet<Label, RandomState>,
    /// By label.
    sources: Vec<Option<Source>>,
    #[serde(skip)]
    children: HashMap<(NodeId, LabelId), NodeId>,
    /// A cache of recent child lookups, as a program spends its calls on few paths. The root marks an empty entry.
    #[serde(skip, default = "no_recent")]
    recent: [NodeId; RECENT],
    #[serde(skip)]
    pub(crate) naming: Naming,
}

fn no_recent() -> [NodeId; RECENT] {
    [Tree::ROOT; RECENT]
}

impl Default for Tree {
    fn default() -> Self {
        let (labels, sources, children, naming) = Default::default();
        let nodes = vec![(Self::ROOT, LabelId(0))];
        Self { nodes, labels, sources, children, recent: no_recent(), naming }
    }
}

impl Tree {
    /// The empty path.
    pub(crate) const ROOT: NodeId = NodeId(0);

    pub(crate) fn label(&mut self, domain: &str, name: &str) -> LabelId {
        let label = Label { name: self.naming.of_range(name).into(), domain: domain.into() };
        LabelId(self.labels.insert_full(label).0 as u32)
    }

    /// Each label with its name.
    pub(crate) fn all_labels(&self) -> impl Iterator<Item = (LabelId, &str)> {
        (0..).map(LabelId).zip(self.labels.iter().map(|label| &*label.name))
    }

    /// The path of `parent`, and then that of `node`.
    pub(crate) fn graft(&mut self, parent: NodeId, node: NodeId) -> NodeId {
        let labels = Vec::from_iter(self.lineage(node).map(|node| self.label_id(node)));
        labels.into_iter().rfold(parent, |parent, label| self.child(parent, label))
    }

    /// A tree with this tree's labels, and no path.
    pub(crate) fn without_paths(&self) -> Self {
        Self { labels: self.labels.clone(), sources: self.sources.clone(), ..Self::default() }
    }

    /// The first source that a label is given stays.
    pub(crate) fn add_source(&mut self, label: LabelId, source: Option<Source>) {
        if let Some(source) = source {
            match crate::slot(&mut self.sources, label.0 as usize) {
                Some(first) => first.add(source),
                none => *none = Some(source),
            }
        }
    }

    pub(crate) fn source_of(&self, node: NodeId) -> Option<&Source> {
        self.sources.get(self.label_id(node).0 as usize)?.as_ref().filter(|_| node != Self::ROOT)
    }

    /// How many nodes there are, with the root.
    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Every node but the root, parents first.
    pub(crate) fn paths(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (1..self.nodes.len() as u32).map(NodeId)
    }

    /// A node, and then each of its ancestors but the root.
    pub(crate) fn lineage(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let nodes = std::iter::successors(Some(node), |&node| Some(self.parent(node)));
        nodes.take_while(|&node| node != Self::ROOT)
    }

    pub(crate) fn parent(&self, node: NodeId) -> NodeId {
        self.nodes[node.index()].0
    }

    /// The longest path that both nodes' paths start with.
    pub(crate) fn common_ancestor(&self, mut a: NodeId, mut b: NodeId) -> NodeId {
        while a != b {
            let later = if a > b { &mut a } else { &mut b };
            *later = self.parent(*later);
        }
        a
    }

    pub(crate) fn label_id(&self, node: NodeId) -> LabelId {
        self.nodes[node.index()].1
    }

    pub(crate) fn label_of(&self, node: NodeId) -> &Label {
        &self.labels[self.label_id(node).0 as usize]
    }

    #[inline(always)]
    pub(crate) fn child(&mut self, parent: NodeId, label: LabelId) -> NodeId {
        let place = (parent.index() * 17 + label.0 as usize) % RECENT;
        let known = self.recent[place];
        if known == Self::ROOT || self.nodes[known.index()] != (parent, label) {
            self.recent[place] = self.find_child(parent, label);
        }
        self.recent[place]
    }

    #[inline(never)]
    fn find_child(&mut self, parent: NodeId, label: LabelId) -> NodeId {
        *self.children.entry((parent, label)).or_insert_with(|| {
            self.nodes.push((parent, label));
            NodeId(self.nodes.len() as u32 - 1)
        })
    }

    /// The labels of a path, outermost first.
    pub(crate) fn labels(&self, node: NodeId) -> Vec<&Label> {
        let mut labels: Vec<_> = self.lineage(node).map(|node| self.label_of(node)).collect();
        labels.reverse();
        labels
    }

    /// The names of a path, outermost first.
    pub(crate) fn path(&self, node: NodeId) -> Vec<&str> {
        self.labels(node).into_iter().map(|label| &*label.name).collect()
    }

    /// Gives our node for each of the other tree's nodes. None at an index that leads nowhere.
    pub(crate) fn merge(&mut self, other: Self) -> Option<Vec<NodeId>> {
        let labels = other.labels.iter().map(|label| self.label(&label.domain, &label.name));
        let labels = Vec::from_iter(labels);
        labels
            .iter()
            .zip(other.sources)
            .for_each(|(&label, source)| self.add_source(label, source));
        let mut nodes = vec![Self::ROOT];
        for (parent, label) in other.nodes.into_iter().skip(1) {
            nodes.push(self.child(*nodes.get(parent.index())?, *labels.get(label.0 as usize)?));
        }
        Some(nodes)
    }
}
