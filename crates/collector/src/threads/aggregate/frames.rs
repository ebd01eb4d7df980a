//! What each open frame started at, and how much of it its children have covered.
//!
//! The frames stand in the order of the thread's [`Stack`].

use super::call::{EndedCall, Work};
use crate::recorder::Row;
use crate::threads::stack::Stack;
use rangemark_format::nesting::{self, Measure, Role};
use rangemark_format::{MAX_COUNTERS, MAX_DEPTH};
use rangemark_sys::list::List;

#[derive(Clone, Copy)]
pub(in crate::threads) enum FrameKind {
    Inherited,
    /// None if the range was dropped.
    Range(Option<Row>),
    Context,
    /// A context that adds its self time to this [`ENTERED`](rangemark_format::row::ENTERED) row.
    Entry(Option<Row>),
    /// A poll of the started range with this handle. A span's entry covers the frame below.
    Poll {
        handle: u64,
        covers: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) struct MeasuredFrame {
    pub(super) kind: FrameKind,
    pub(super) work: Work,
    /// An address that stands for the path of its children, or 0 if it has none yet.
    pub(super) identity: usize,
}

pub(super) struct MeasuredFrames {
    pub(super) open: List<MeasuredFrame>,
    /// `width` measures for each open frame.
    measures: List<Measure>,
    width: usize,
    /// Ticks, then each counter.
    now: [u64; 1 + MAX_COUNTERS],
    /// One bit for each counter that has failed.
    lost: u64,
}

impl Default for MeasuredFrames {
    fn default() -> Self {
        let (open, measures) = Default::default();
        Self { open, measures, width: 1, now: [0; 1 + MAX_COUNTERS], lost: 0 }
    }
}

impl MeasuredFrames {
    /// None if there is no memory for the frames.
    pub(super) fn reset(&mut self, counters: usize, inherited: usize) -> Option<()> {
        (self.width, self.now[0]) = (1 + counters.min(MAX_COUNTERS), 0);
        self.open.reset(MAX_DEPTH)?;
        self.measures.reset(MAX_DEPTH * self.width)?;
        (0..inherited).for_each(|_| self.push(FrameKind::Inherited, Work::default()));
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
    pub(super) fn push(&mut self, kind: FrameKind, work: Work) {
        let identity = if let FrameKind::Range(Some(row)) = kind { row.address() } else { 0 };
        self.open.push(MeasuredFrame { kind, work, identity });
        for &start in &self.now[..self.width] {
            self.measures.push(Measure::starting_at(start));
        }
    }

    /// [`set_now`](Self::set_now) and [`push`](Self::push), for a range without counters. Gives its time.
    #[inline(always)]
    pub(super) fn push_range(&mut self, row: Row, work: Work, time: u64) -> u64 {
        self.now[0] = time.max(self.now[0]);
        self.open.push(MeasuredFrame {
            kind: FrameKind::Range(Some(row)),
            work,
            identity: row.address(),
        });
        self.measures.push(Measure::starting_at(self.now[0]));
        self.now[0]
    }

    /// Settles and takes off the innermost frame, which is a range without counters.
    #[inline(always)]
    pub(super) fn pop_range(&mut self, time: u64) -> Option<[u64; 2]> {
        self.now[0] = time.max(self.now[0]);
        if let Some(both) = self.measures.last_chunk_mut::<2>() {
            nesting::settle(both, &self.now[..1], [1, 2], |_| Role::Range, |_| false);
        }
        self.open.pop()?;
        Some(self.measures.pop()?.total_and_own(self.now[0]))
    }

    /// Credits all that the frame at `index` and those inside it have covered, up to now.
    #[inline(always)]
    pub(super) fn settle(&mut self, index: usize, stack: &mut Stack) {
        let role = |index: usize| match self.open[index].kind {
            FrameKind::Range(_) | FrameKind::Entry(_) | FrameKind::Poll { covers: true, .. } => {
                Role::Range
            }
            FrameKind::Context => Role::Context,
            // The reader credits an inherited frame to the one below it.
            FrameKind::Poll { .. } | FrameKind::Inherited => Role::Poll,
        };
        let (now, frames) = (&self.now[..self.width], [index, self.open.len()]);
        nesting::settle(&mut self.measures, now, frames, role, |index| stack.continues_path(index));
    }

    /// The call of a frame that has been settled.
    #[inline(always)]
    pub(super) fn call(&self, index: usize) -> EndedCall<impl Iterator<Item = [u64; 2]>> {
        let measures = self.measures[index * self.width..][..self.width].iter().zip(&self.now);
        let measures = measures.map(|(measure, &now)| measure.total_and_own(now));
        EndedCall { measures, lost: self.lost, work: self.open[index].work }
    }

    pub(super) fn take_covered(&mut self, index: usize) -> impl Iterator<Item = u64> {
        let measures = self.measures[index * self.width..][..self.width].iter_mut();
        measures.map(Measure::take_covered)
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, index: usize) {
        self.open.remove(index, 1);
        self.open[index..].iter_mut().for_each(|inside| inside.identity = 0);
        self.measures.remove(index * self.width, self.width);
    }
}
