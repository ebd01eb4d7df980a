//! The frames open on one thread, and how much of each its children have covered.

use crate::names::{Fields, LabelId, NodeId, Tree};
use rangemark_format::MAX_DEPTH;
use rangemark_format::nesting::{self, Measure, Role};

#[derive(Clone, Copy)]
pub(super) enum FrameKind {
    Range(LabelId),
    /// A span's entry that overlaps with another thread's is a context whose time is that span's work.
    Context {
        is_entry: bool,
    },
    /// One poll of the started range with this id. A span's entry covers the frame below.
    Resume {
        id: u64,
        covers: bool,
    },
}

pub(super) struct ReplayedFrame {
    pub(super) kind: FrameKind,
    /// The path that the frame began with.
    pub(super) node: NodeId,
    /// The path of the frame as its children's parent. It differs from `node` once a frame below has ended.
    base: NodeId,
    pub(super) fields: Fields,
}

impl ReplayedFrame {
    #[inline]
    fn role(&self) -> Role {
        match self.kind {
            FrameKind::Range(_) => Role::Range,
            FrameKind::Context { .. } => Role::Context,
            FrameKind::Resume { .. } => Role::Poll,
        }
    }
}

pub(super) struct ReplayedFrames {
    pub(super) open: Vec<ReplayedFrame>,
    /// `now.len()` measures for each open frame.
    measures: Vec<Measure>,
    /// Nanoseconds, then each counter.
    pub(super) now: Vec<u64>,
    /// The parent of the outermost frame.
    pub(super) root: NodeId,
}

impl ReplayedFrames {
    pub(super) fn new(counters: usize) -> Self {
        Self {
            open: Vec::new(),
            measures: Vec::new(),
            now: vec![0; 1 + counters],
            root: Tree::ROOT,
        }
    }

    /// The parent of whatever begins next.
    #[inline]
    pub(super) fn base(&self) -> NodeId {
        self.open.last().map_or(self.root, |frame| frame.base)
    }

    #[inline]
    pub(super) fn push(&mut self, kind: FrameKind, node: NodeId, fields: Fields) -> Option<()> {
        (self.open.len() < MAX_DEPTH).then_some(())?;
        self.open.push(ReplayedFrame { kind, node, base: node, fields });
        self.measures.extend(self.now.iter().map(|&start| Measure::starting_at(start)));
        Some(())
    }

    pub(super) fn start_ns(&self, index: usize) -> u64 {
        self.measures[index * self.now.len()].start()
    }

    /// The index of the frame that has `above` frames inside it.
    #[inline]
    pub(super) fn index(&self, above: usize) -> Option<usize> {
        self.open.len().checked_sub(above)?.checked_sub(1)
    }

    /// Credits all that the frame at `index` and those inside it have covered, up to now.
    #[inline]
    pub(super) fn settle(&mut self, index: usize) {
        let open = &self.open;
        let continues_path = |index: usize| open[index].base == open[index - 1].base;
        let role = |index: usize| match open[index].kind {
            FrameKind::Resume { covers: true, .. } | FrameKind::Context { is_entry: true } => {
                Role::Range
            }
            _ => open[index].role(),
        };
        nesting::settle(&mut self.measures, &self.now, [index, open.len()], role, continues_path);
    }

    /// Adds what children that have no records covered of the innermost frame.
    pub(super) fn cover(&mut self, amounts: &[u64]) -> Option<()> {
        let first = self.index(0)? * self.now.len();
        for (measure, amount) in self.measures[first..].iter_mut().zip(amounts) {
            measure.cover(*amount);
        }
        Some(())
    }

    /// The total and the self value of each measure of a frame that has been settled.
    #[inline]
    pub(super) fn values(&self, index: usize) -> impl Iterator<Item = (u64, u64)> + Clone {
        self.measures[index * self.now.len()..]
            .iter()
            .zip(&self.now)
            .map(|(measure, &now)| measure.total_and_own(now).into())
    }

    /// Takes out a frame that has been settled. It is in no path that begins later.
    #[inline]
    pub(super) fn remove(&mut self, index: usize, tree: &mut Tree) {
        let width = self.now.len();
        if index + 1 == self.open.len() {
            self.open.truncate(index);
            return self.measures.truncate(index * width);
        }
        self.open.remove(index);
        self.measures.drain(index * width..(index + 1) * width);
        let mut base = index.checked_sub(1).map_or(self.root, |below| self.open[below].base);
        for frame in nesting::reparented(&mut self.open[index..], ReplayedFrame::role) {
            if let FrameKind::Range(label) = frame.kind {
                base = tree.child(base, label);
            }
            frame.base = base;
        }
    }
}
