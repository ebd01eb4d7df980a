//! PyTorch runs a backward pass on a thread of its own, while the thread that called `backward` waits.
//! What autograd's thread runs belongs to the range that the caller is in.

use crate::names::{NodeId, Tree};

/// Whether a range is one that autograd's engine makes.
pub(super) fn is_engines(name: &str) -> bool {
    name.starts_with("autograd::engine::") || name.starts_with("torch::autograd::")
}

/// Whether a range may be a node of a backward pass. Before PyTorch 1.10 the engine made no range around a node.
pub(super) fn is_of_backward_pass(name: &str) -> bool {
    is_engines(name)
        || name
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .strip_suffix("Backward")
            .is_some_and(|operator| !operator.is_empty())
}

/// Whether a range is one that people put around a call of `backward`.
pub(super) fn is_around_backward(name: &str) -> bool {
    name.to_lowercase().contains("backward") && !is_engines(name)
}

/// Why a thread may be the one that called `backward`. The thread with the greatest claim is taken to be the caller.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    /// The number of the thread's operators that the input ties to a backward pass.
    pub(super) forward_operators: usize,
    /// Whether the thread has a step, or a range around `backward`.
    pub(super) has_training_range: bool,
    pub(super) launches: usize,
    pub(super) is_main: bool,
}

/// The parent for autograd's ranges while the caller is in `node`. The caller runs the CPU's share
/// of the pass itself, and the ranges of that share are no parents.
pub(super) fn parent_within(tree: &Tree, node: NodeId) -> NodeId {
    let own = tree.lineage(node).filter(|&above| is_engines(&tree.label_of(above).name)).last();
    own.map_or(node, |outermost| tree.parent(outermost))
}
