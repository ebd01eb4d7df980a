//! The frames open on one thread, and how much of each its children have covered.
//!
//! Time and counters are treated alike, as measures that only grow. A frame's self value is its
//! total less what is covered. Ranges cover the frame below them; a poll covers nothing; a context
//! passes on what its children covered only to a frame of its own path.

use crate::model::{Fields, LabelId, NodeId, Tree};
use rangemark::__private::format::MAX_DEPTH;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Range(LabelId),
    Context,
    /// One poll of the started range with this id.
    Resume(u64),
}

pub(super) struct Frame {
    pub(super) kind: Kind,
    /// The path that it began with.
    pub(super) node: NodeId,
    /// The path of its children's parent. It differs once a frame below has ended.
    base: NodeId,
    pub(super) fields: Fields,
}

#[derive(Clone, Copy)]
struct Measure {
    start: u64,
    covered: u64,
    /// How much of it has been credited to the frame below.
    credited: u64,
}

pub(super) struct Frames {
    pub(super) open: Vec<Frame>,
    /// `now.len()` for each open frame.
    measures: Vec<Measure>,
    /// Nanoseconds, then each counter.
    pub(super) now: Vec<u64>,
}

impl Frames {
    pub(super) fn new(counters: usize) -> Self {
        Self { open: Vec::new(), measures: Vec::new(), now: vec![0; 1 + counters] }
    }

    /// The parent of whatever begins next.
    #[inline]
    pub(super) fn base(&self) -> NodeId {
        self.open.last().map_or(Tree::ROOT, |frame| frame.base)
    }

    #[inline]
    pub(super) fn push(&mut self, kind: Kind, node: NodeId, fields: Fields) -> Option<()> {
        (self.open.len() < MAX_DEPTH).then_some(())?;
        self.open.push(Frame { kind, node, base: node, fields });
        self.measures.extend(self.now.iter().map(|&start| Measure {
            start,
            covered: 0,
            credited: 0,
        }));
        Some(())
    }

    pub(super) fn start_ns(&self, index: usize) -> u64 {
        self.measures[index * self.now.len()].start
    }

    /// The index of the frame that has `above` frames inside it.
    #[inline]
    pub(super) fn index(&self, above: usize) -> Option<usize> {
        self.open.len().checked_sub(above)?.checked_sub(1)
    }

    #[inline]
    fn credit_below(&mut self, index: usize) {
        let (frame, width) = (&self.open[index], self.now.len());
        let (below, own) = self.measures[(index - 1) * width..].split_at_mut(width);
        for ((below, own), now) in below.iter_mut().zip(own).zip(&self.now) {
            let so_far = match frame.kind {
                Kind::Range(_) => now.wrapping_sub(own.start),
                Kind::Context if frame.base == self.open[index - 1].base => own.covered,
                Kind::Context | Kind::Resume(_) => own.credited,
            };
            below.covered = below.covered.wrapping_add(so_far.wrapping_sub(own.credited));
            own.credited = so_far;
        }
    }

    /// Credits all that the frame at `index` and those inside it have covered, up to now.
    #[inline]
    pub(super) fn settle(&mut self, index: usize) {
        (index.max(1)..self.open.len()).rev().for_each(|index| self.credit_below(index));
    }

    /// Adds what children that have no records covered of the innermost frame.
    pub(super) fn cover(&mut self, amounts: &[u64]) -> Option<()> {
        let first = self.index(0)? * self.now.len();
        for (measure, amount) in self.measures[first..].iter_mut().zip(amounts) {
            measure.covered = measure.covered.wrapping_add(*amount);
        }
        Some(())
    }

    /// The total and the self value of each measure of a frame that has been settled.
    #[inline]
    pub(super) fn values(&self, index: usize) -> impl Iterator<Item = (u64, u64)> {
        self.measures[index * self.now.len()..].iter().zip(&self.now).map(|(measure, now)| {
            let total = now.wrapping_sub(measure.start);
            (total, total.saturating_sub(measure.covered))
        })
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
        let mut base = index.checked_sub(1).map_or(Tree::ROOT, |below| self.open[below].base);
        for frame in &mut self.open[index..] {
            let Kind::Range(label) = frame.kind else { break };
            base = tree.child(base, label);
            frame.base = base;
        }
    }
}
