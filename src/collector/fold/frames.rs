//! What each open frame started at, and how much of it its children have covered.
//!
//! The rules are those of `analysis/src/read/rmk/frames.rs`, so a total is the same on either side
//! of the limit. The frames stand in the order of the thread's [`Stack`].

use super::call::{Call, Work};
use crate::collector::stack::Stack;
use crate::format::{MAX_COUNTERS, MAX_DEPTH};
use crate::os::list::List;
use crate::recorder::Row;

#[derive(Clone, Copy)]
pub(in crate::collector) enum Kind {
    Inherited,
    /// None if it was dropped.
    Range(Option<Row>),
    Context,
    /// Of the started range with this handle.
    Poll(u64),
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) kind: Kind,
    pub(super) work: Work,
}

#[derive(Clone, Copy, Default)]
struct Measure {
    start: u64,
    covered: u64,
    /// How much of it has been credited to the frame below.
    credited: u64,
}

pub(super) struct Frames {
    pub(super) open: List<Frame>,
    /// `width` for each open frame.
    measures: List<Measure>,
    width: usize,
    /// Ticks, then each counter.
    now: [u64; 1 + MAX_COUNTERS],
    /// One bit for each counter that has failed.
    lost: u64,
}

impl Default for Frames {
    fn default() -> Self {
        let (open, measures) = Default::default();
        Self { open, measures, width: 1, now: [0; 1 + MAX_COUNTERS], lost: 0 }
    }
}

impl Frames {
    /// None without the memory.
    pub(super) fn reset(&mut self, counters: usize, inherited: usize) -> Option<()> {
        (self.width, self.now[0]) = (1 + counters.min(MAX_COUNTERS), 0);
        self.open.reset(MAX_DEPTH)?;
        self.measures.reset(MAX_DEPTH * self.width)?;
        (0..inherited).for_each(|_| self.push(Kind::Inherited, Work::default()));
        Some(())
    }

    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        self.width
    }

    /// Gives the counters that have failed. As in a stream, time never steps back.
    #[inline(always)]
    pub(super) fn set_now(&mut self, time: u64, values: impl Iterator<Item = Option<u64>>) -> u64 {
        (self.now[0], self.lost) = (time.max(self.now[0]), 0);
        for (index, (now, value)) in self.now[1..].iter_mut().zip(values).enumerate() {
            *now = value.unwrap_or(*now);
            self.lost |= u64::from(value.is_none()) << index;
        }
        self.lost
    }

    #[inline(always)]
    pub(super) fn push(&mut self, kind: Kind, work: Work) {
        self.open.push(Frame { kind, work });
        for &start in &self.now[..self.width] {
            self.measures.push(Measure { start, covered: 0, credited: 0 });
        }
    }

    /// Credits all that the frame at `index` and those inside it have covered, up to now.
    #[inline(always)]
    pub(super) fn settle(&mut self, index: usize, stack: &mut Stack) {
        for index in (index.max(1)..self.open.len()).rev() {
            let is_range = match self.open[index].kind {
                Kind::Range(_) => true,
                Kind::Context if stack.continues_path(index) => false,
                _ => continue,
            };
            let (below, own) = self.measures[(index - 1) * self.width..].split_at_mut(self.width);
            for ((below, own), now) in below.iter_mut().zip(own).zip(&self.now) {
                let so_far = if is_range { now.wrapping_sub(own.start) } else { own.covered };
                below.covered = below.covered.wrapping_add(so_far.wrapping_sub(own.credited));
                own.credited = so_far;
            }
        }
    }

    /// Of a frame that has been settled.
    #[inline(always)]
    pub(super) fn call(&self, index: usize) -> Call<impl Iterator<Item = [u64; 2]>> {
        let measures = self.measures[index * self.width..][..self.width].iter().zip(&self.now);
        let measures = measures.map(|(measure, now)| {
            let total = now.wrapping_sub(measure.start);
            [total, total.saturating_sub(measure.covered)]
        });
        Call { measures, lost: self.lost, work: self.open[index].work }
    }

    pub(super) fn take_covered(&mut self, index: usize) -> impl Iterator<Item = u64> {
        let measures = self.measures[index * self.width..][..self.width].iter_mut();
        measures.map(|measure| core::mem::take(&mut measure.covered))
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, index: usize) {
        self.open.remove(index, 1);
        self.measures.remove(index * self.width, self.width);
    }
}
