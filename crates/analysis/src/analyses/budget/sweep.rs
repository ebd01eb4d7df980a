//! Going through a device's work in the order of time, and giving each instant to one part.
//!
//! A gap is the host's until the launch of the work that ends it. From then on that work is queued.

use super::packed::IntervalPacker;
use super::timeline::{Piece, Source, Timeline, Use};
use super::{Cause, Causes, Parts, SHORT_KERNEL_NS};
use crate::analyses::idle::Gaps;
use crate::analyses::totals::Tally;
use crate::names::Names;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

/// A framework takes up to about half this long from one launch to the next.
const LONG_GAP_NS: u64 = 1_000_000;

/// A source, and what the sweep has found of it.
struct Entry {
    source: Source,
    used_for: Use,
    /// An index into the threads.
    thread: usize,
    /// In the order of `Cause::ALL`.
    tallies: [Tally; Cause::ALL.len()],
}

/// A process's first launch, and the end of its last work, on its own clock and with the launching thread.
pub(super) struct InUse {
    pub(super) first: Option<(u64, u32)>,
    pub(super) last: Option<(u64, u32)>,
}

pub(super) struct Swept {
    pub(super) parts: Parts,
    pub(super) gaps: Vec<Gaps>,
    /// By process. None at an end where the work's launch is not known.
    pub(super) in_use: IndexMap<usize, InUse>,
}

#[derive(Default)]
struct Sweep {
    entries: Vec<Entry>,
    /// For each thread, its gaps on its process's clock.
    gaps: Vec<IntervalPacker>,
    parts: Parts,
    now: u64,
    /// For each use, how far its work reaches, and the source of the piece that reaches furthest.
    reach: [(u64, usize); 4],
    /// Whether the work that reaches furthest counts.
    is_counting: bool,
}

impl Sweep {
    /// Gives away the time up to `until` in which work runs. All of that work has started.
    #[inline]
    fn advance(&mut self, until: u64) {
        for (used_for, &(reach, source)) in self.reach.iter().enumerate() {
            let Some(ns @ 1..) = reach.min(until).checked_sub(self.now) else { continue };
            self.now += ns;
            let (part, cause) = match used_for {
                0 => (&mut self.parts.compute_ns, None),
                1 => (&mut self.parts.exposed_communication_ns, Some(Cause::Communication)),
                2 => (&mut self.parts.exposed_copy_ns, Some(Cause::Copy)),
                _ => continue,
            };
            *part += ns;
            cause.inspect(|&cause| self.entries[source].tallies[cause as usize].ns += ns);
        }
    }

    fn end_gap(&mut self, ns: u64, piece: &Piece) {
        let Some(queued) = piece.queued.checked_sub(1) else {
            return self.parts.idle_unexplained_ns += ns;
        };
        let (entry, queued) = (&mut self.entries[piece.source], queued.min(ns));
        self.parts.idle_launched_ns += queued;
        entry.tallies[Cause::Queued as usize].add(Tally { count: 1, ns: queued });
        if let host @ 1.. = ns - queued {
            self.parts.idle_host_ns += host;
            match host {
                ..LONG_GAP_NS => self.parts.short_host_gaps += 1,
                _ => self.parts.idle_host_long_ns += host,
            }
            let until = piece.launch.max(host);
            self.gaps[entry.thread].push([until - host, until]);
        }
    }

    #[inline]
    fn take(&mut self, piece: &Piece) {
        self.advance(piece.start);
        let (used_for, end) = (self.entries[piece.source].used_for, piece.start + piece.ns);
        let counts = used_for != Use::Skipped;
        let gap = if counts && self.is_counting { piece.start - self.now } else { 0 };
        if gap > 0 {
            self.end_gap(gap, piece);
        }
        self.now = piece.start;
        if used_for == Use::Compute && piece.ns < SHORT_KERNEL_NS {
            // A short kernel is blamed for as much of the gap as a launch can cost, and not for a pause of any length.
            let ns = piece.ns + gap.min(SHORT_KERNEL_NS);
            self.entries[piece.source].tallies[Cause::ShortKernel as usize]
                .add(Tally { count: 1, ns });
        }
        if self.reach.iter().all(|&(reach, _)| reach <= end) {
            self.is_counting = counts;
        }
        let reach = &mut self.reach[used_for as usize];
        if end > reach.0 {
            if used_for == Use::Communication {
                self.parts.communication_ns += end - reach.0.max(piece.start);
            }
            *reach = (end, piece.source);
        }
    }
}

/// Sweeps the timelines of the processes that used a device at the same time.
pub(super) fn sweep(timelines: &mut [Timeline], names: &Names, causes: &mut Causes) -> Swept {
    let (mut sweep, mut runs) = (Sweep::default(), Vec::new());
    let (mut threads, mut owners) = (IndexSet::<_, RandomState>::default(), Vec::new());
    for (place, timeline) in timelines.iter_mut().enumerate() {
        runs.extend(timeline.runs(sweep.entries.len()));
        for &source in &timeline.sources {
            let used_for = match source {
                Source { is_skipped: true, .. } => Use::Skipped,
                Source { is_kernel: false, .. } => Use::Copy,
                _ if names.is_communication(source.name) => Use::Communication,
                _ => Use::Compute,
            };
            let thread = threads.insert_full((timeline.process, source.thread)).0;
            sweep.entries.push(Entry { source, used_for, thread, tallies: Default::default() });
            owners.push(place);
        }
    }
    sweep.gaps.resize_with(threads.len(), Default::default);

    let mut ends = vec![None::<[Piece; 2]>; timelines.len()];
    for piece in runs.into_iter().kmerge_by(|a, b| a.order() < b.order()) {
        sweep.take(&piece);
        let [_, last] = ends[owners[piece.source]].get_or_insert([piece; 2]);
        if piece.start + piece.ns >= last.start + last.ns {
            *last = piece;
        }
    }
    sweep.advance(u64::MAX);

    let when = |piece: Piece, ns: u64| {
        (piece.queued > 0).then(|| (ns, sweep.entries[piece.source].source.thread))
    };
    let in_use = timelines.iter().zip(ends).filter_map(|(timeline, ends)| {
        let [first, last] = ends?;
        let end = last.launch.saturating_add(last.queued).saturating_add(last.ns).saturating_sub(1);
        Some((timeline.process, InUse { first: when(first, first.launch), last: when(last, end) }))
    });
    let in_use = in_use.collect();
    for Entry { source, tallies, .. } in sweep.entries {
        for (cause, tally) in Cause::ALL.into_iter().zip(tallies).filter(|(_, tally)| tally.ns > 0)
        {
            causes.entry((cause, source.node, source.name)).or_default().add(tally);
        }
    }
    let gaps = threads.into_iter().zip(sweep.gaps).map(|((process, thread), gaps)| Gaps {
        process,
        thread,
        is_outside_span: false,
        intervals: gaps.finish(),
    });
    Swept { parts: sweep.parts, gaps: gaps.collect(), in_use }
}
