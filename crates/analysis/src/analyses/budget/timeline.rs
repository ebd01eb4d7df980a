//! One process's work on one device, which comes in any order and goes out in the order of time.
//!
//! The work is kept as sorted runs of about nine bytes for each piece.

use super::packed::{Packed, Packer};
use crate::names::{NameId, NodeId};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use std::cmp::Reverse;

const RUN: usize = 1 << 13;

/// What a device's time counts as. Where several uses run at once, the first in this list counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Use {
    Compute,
    Communication,
    Copy,
    /// Work that the selection leaves out.
    Skipped,
}

/// What many pieces of work have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub(super) node: NodeId,
    pub(super) thread: u32,
    pub(super) name: NameId,
    pub(super) is_kernel: bool,
    pub(super) is_skipped: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// On the device's clock.
    pub(super) start: u64,
    pub(super) ns: u64,
    /// The time from the piece's launch to its start, plus 1. 0 if the launch is not known.
    pub(super) queued: u64,
    /// The time of the launch, on the process's clock.
    pub(super) launch: u64,
    /// An index into the sources.
    pub(super) source: usize,
}

impl Piece {
    /// Of pieces that start together, the one that was launched first ends the gap before them.
    pub(super) fn order(&self) -> (u64, Reverse<u64>) {
        (self.start, Reverse(self.queued))
    }

    /// The process's clock less the device's, which hardly changes from piece to piece.
    fn offset(&self) -> u64 {
        self.launch.wrapping_add(self.queued).wrapping_sub(self.start)
    }
}

pub(super) struct Timeline {
    pub(super) process: usize,
    /// The first start and the last end.
    pub(super) span: [u64; 2],
    pub(super) sources: IndexSet<Source, RandomState>,
    unsorted: Vec<Piece>,
    runs: Vec<Packed>,
}

impl Timeline {
    pub(super) fn new(process: usize) -> Self {
        let (sources, unsorted, runs) = Default::default();
        Self { process, span: [u64::MAX, 0], sources, unsorted, runs }
    }

    #[inline]
    pub(super) fn add(&mut self, piece: Piece) {
        self.span = [self.span[0].min(piece.start), self.span[1].max(piece.start + piece.ns)];
        self.unsorted.push(piece);
        if self.unsorted.len() == RUN {
            self.pack();
        }
    }

    fn pack(&mut self) {
        self.unsorted.sort_by_key(Piece::order);
        let (mut run, mut start, mut offset) = (Packer::default(), 0, 0);
        for piece in self.unsorted.drain(..) {
            run.push(piece.start - std::mem::replace(&mut start, piece.start));
            [piece.ns, piece.source as u64, piece.queued].into_iter().for_each(|n| run.push(n));
            if piece.queued > 0 {
                run.push_near(piece.offset(), &mut offset);
            }
        }
        self.runs.push(run.finish());
    }

    /// Takes out the timeline's pieces, as runs that are each in order. `first_source` is added to their sources.
    pub(super) fn runs(
        &mut self,
        first_source: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = Piece> + use<>> + use<> {
        self.pack();
        std::mem::take(&mut self.runs).into_iter().map(move |mut run| {
            let (mut start, mut offset) = (0, 0);
            std::iter::from_fn(move || {
                start += run.take()?;
                let (ns, source, queued) = (run.take()?, run.take()? as usize, run.take()?);
                let launch = match queued {
                    0 => 0,
                    _ => run.take_near(&mut offset)?.wrapping_add(start).wrapping_sub(queued),
                };
                Some(Piece { start, ns, queued, launch, source: first_source + source })
            })
        })
    }
}
