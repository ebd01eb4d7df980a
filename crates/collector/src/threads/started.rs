//! Ranges that start on one thread and may stop on another.

use super::aggregate::{EndedCall, FrameKind, Work};
use super::coroutines::KeptField;
use super::ranges::{Marker, dropped};
use super::slots::Slot;
use super::stack::OpenFrame;
use super::thread::Thread;
use crate::names::{self, Entry};
use crate::tallies;
use core::sync::atomic::Ordering::*;
use rangemark_abi::field::{Field, Text};
use rangemark_abi::table::Span;
use rangemark_format::{latest, record, row, tally};
use rangemark_sink::Ids;

#[derive(Clone, Copy)]
pub(super) struct StartedRange {
    site: &'static Entry,
    /// None if the start was not recorded.
    path: Option<&'static Entry>,
    vendor_ids: Ids,
    era: u32,
    /// When the range started, if that was past the limit on the timeline.
    aggregated_at: Option<u64>,
    /// The counters that failed in its polls past the limit, or `NO_THREAD` before the first.
    lost: u64,
    /// The fields that the timeline does not have.
    work: Work,
}

impl StartedRange {
    /// The path, if the start is in the open recording and not in an earlier one or an ancestor's.
    fn recorded_path(&self) -> Option<&'static Entry> {
        self.path.filter(|_| self.era == crate::epoch::era())
    }
}

fn open_slot(handle: u64) -> Option<&'static Slot> {
    Slot::of(handle).filter(|slot| slot.handle.load(Acquire) == handle)
}

/// Keeps a poll that came past the limit, until its range stops.
pub(super) fn add_poll(handle: u64, width: usize, poll: EndedCall<impl Iterator<Item = [u64; 2]>>) {
    let Some(slot) = open_slot(handle) else { return };
    // SAFETY: an open range was written, and the handle's owner neither stops it nor polls it
    // elsewhere during this call.
    let (range, sums) = unsafe { ((*slot.range.get()).assume_init_mut(), slot.sums(width)) };
    let Some(sums) = sums else { return tallies::count(tally::DROPPED) };
    if range.lost == row::NO_THREAD {
        range.lost = 0;
        sums.fill([0; 2]);
    }
    let pairs = sums.as_flattened_mut().iter_mut().zip(poll.measures.flatten());
    pairs.for_each(|(sum, more)| *sum = sum.wrapping_add(more));
    (range.lost, range.work) = (range.lost | poll.lost, poll.work.or(range.work));
}

impl Thread {
    pub(super) fn start(&mut self, marker: &Marker<'_>) -> u64 {
        self.unmetered(|thread| thread.try_start(marker, None)).unwrap_or_else(dropped)
    }

    /// The vendors get only a span's entries.
    pub(super) fn start_span(&mut self, marker: &Marker<'_>, path: &'static Entry) -> u64 {
        self.unmetered(|thread| thread.try_start(marker, Some(path))).unwrap_or_else(dropped)
    }

    fn try_start(&mut self, marker: &Marker<'_>, span_path: Option<&'static Entry>) -> Option<u64> {
        let site = self.site_of(marker)?;
        let path = if self.stream.is_open() && !self.is_paused {
            Some(span_path.or_else(|| names::path(self.stack.path()?, site))?)
        } else {
            None
        };
        let (handle, slot) = self.spares.take()?;
        let mut range = StartedRange {
            site,
            path,
            vendor_ids: marker
                .message(&self.sinks)
                .filter(|_| span_path.is_none())
                .map_or([0; 2], |message| self.sinks.start(&message, self.scratch)),
            era: self.era.unwrap_or(0),
            aggregated_at: None,
            lost: row::NO_THREAD,
            work: Work::default(),
        };
        if let Some(path) = path.filter(|_| self.aggregator.is_on) {
            let row = self.aggregator.row_of(path).inspect(|row| row.count());
            range.path = row.and(range.path);
            (range.work, range.aggregated_at) =
                (Work::of(marker.fields), Some(self.stream.clock.now()));
        } else if !self.is_paused {
            self.record(marker, |thread| {
                path.inspect(|path| thread.stream.start(handle >> 1, path, span_path.is_some()));
            });
        }
        // SAFETY: no handle names the slot yet, so only this thread reaches it.
        unsafe { (*slot.range.get()).write(range) };
        slot.handle.store(handle, Release);
        Some(handle)
    }

    pub(super) fn resume(&mut self, handle: u64) -> u64 {
        let Some(slot) = open_slot(handle) else { return dropped() };
        // SAFETY: an open range was written, and the handle's owner does not stop it during this call.
        let range = unsafe { (*slot.range.get()).assume_init_ref() };
        let path = range.path.unwrap_or(&names::ROOT);
        self.open_poll(&Marker::plain(range.site), path, Some(handle), false)
    }

    /// A span's entry that is no poll, as another thread has the poll. Its time still counts as the span's work,
    /// unless this thread is within the span already.
    fn record_entry(&mut self, path: &'static Entry) {
        let mut depths = 1..=self.stack.open().len();
        let is_at = |depth| self.stack.path_within(depth).is_some_and(|it| it.id == path.id);
        if depths.any(is_at) || self.is_paused {
            self.record_context(path);
        } else if self.is_aggregating() {
            let row = self.aggregator.entered_row(path);
            self.aggregate_open(FrameKind::Entry(row), Work::default());
        } else {
            self.record_counters();
            self.stream.entry(path);
        }
    }

    /// The frame is a context unless the handle's range is in the open recording. A span's entry takes
    /// from the self time of the range that its thread is in, and a future's poll does not.
    pub(super) fn open_poll(
        &mut self,
        marker: &Marker<'_>,
        path: &'static Entry,
        handle: Option<u64>,
        is_span: bool,
    ) -> u64 {
        if self.stack.is_full() {
            return dropped();
        }
        let is_recorded = |slot: &&Slot| {
            // SAFETY: an open range was written, and the handle's owner does not stop it during this call.
            unsafe { (*slot.range.get()).assume_init_ref() }.recorded_path().is_some()
        };
        self.unmetered(|thread| {
            thread.push_to_sinks(marker);
            match handle.zip(handle.and_then(open_slot).filter(is_recorded)) {
                None if is_span => thread.record_entry(path),
                None => thread.record_context(path),
                Some((handle, _)) if thread.is_aggregating() => thread
                    .aggregate_open(FrameKind::Poll { handle, covers: is_span }, Work::default()),
                Some((handle, slot)) => {
                    slot.resumes.fetch_add(1, Relaxed);
                    thread.record_counters();
                    thread.stream.resume(handle >> 1, path, is_span);
                }
            }
            thread.stack.push(OpenFrame::pinned(Some(marker.site), Some(path)))
        })
    }

    /// `fields` have been set since the range started. A `span` has ended at its last exit.
    pub(super) fn stop(&mut self, handle: u64, fields: &[Option<KeptField>], span: Option<&Span>) {
        let time = self.stream.is_open().then(|| self.stream.clock.now());
        let Some(slot) = Slot::of(handle)
            .filter(|slot| slot.handle.compare_exchange(handle, 0, AcqRel, Relaxed).is_ok())
        else {
            return tallies::count(tally::END_WITHOUT_BEGIN);
        };
        // SAFETY: an open range was written, and the exchange made the slot this thread's.
        let range = unsafe { (*slot.range.get()).assume_init_mut() };
        self.unmetered(|thread| {
            if let Some(label) = range.site.label_for_sinks().filter(|_| span.is_none()) {
                thread.sinks.stop(label, range.vendor_ids);
            }
            if let (Some(time), Some(path)) =
                (time, range.recorded_path().filter(|_| thread.era == Some(range.era)))
            {
                for &(key, value) in fields.iter().flatten() {
                    match range.aggregated_at {
                        Some(_) => range.work.set(&Field { key: Text::new(key.text), value }),
                        None => thread.stream.field_of(
                            record::STARTED_FIELD,
                            &[handle >> 1],
                            key,
                            &value,
                        ),
                    }
                }
                let has_polls = range.lost != row::NO_THREAD;
                // SAFETY: as above.
                let polls =
                    has_polls.then(|| unsafe { slot.sums(thread.aggregator.width()) }).flatten();
                match range.aggregated_at {
                    Some(_) => {
                        thread.aggregate_stop((time, span), range, path, polls.unwrap_or_default())
                    }
                    None => thread.record_stop((time, span), handle, slot, range, polls.as_deref()),
                }
            }
            thread.spares.give(handle);
        });
    }

    fn record_stop(
        &mut self,
        (time, span): (u64, Option<&Span>),
        handle: u64,
        slot: &Slot,
        range: &StartedRange,
        aggregated_polls: Option<&[[u64; 2]]>,
    ) {
        if let Some(polls) = aggregated_polls {
            range.work.fields().for_each(|field| self.record_field(None, &field));
            let numbers = polls.as_flattened().iter().copied();
            self.stream
                .wides_of(record::POLLS, [handle >> 1, range.lost].into_iter().chain(numbers));
        }
        let polls = slot.resumes.load(Relaxed) + u64::from(aggregated_polls.is_some());
        let span = span.map(|span| [time.saturating_sub(span.last_exit), span.entries]);
        self.stream.stop(time, [handle >> 1, polls], span.unwrap_or_default());
    }

    fn aggregate_stop(
        &mut self,
        (time, span): (u64, Option<&Span>),
        range: &StartedRange,
        path: &Entry,
        polls: &[[u64; 2]],
    ) {
        let end = span.map_or(time, |span| span.last_exit);
        let (tag, total) = match (span, polls) {
            (Some(Span { entries: 1, .. }), [[total, _], ..]) => (latest::RANGE, *total),
            _ => (latest::STARTED, end.saturating_sub(range.aggregated_at.unwrap_or(end))),
        };
        let covered = polls.first().map_or(0, |[total, own]| total - own);
        let counters = polls.iter().skip(1).copied();
        let measures = [[total, total.saturating_sub(covered)]].into_iter().chain(counters);
        if let Some(row) = self.aggregator.row_of(path) {
            let times = EndedCall { measures, lost: range.lost, work: range.work }.add_to(row);
            self.record_latest(tag, end, row, times, range.work);
            if let ([[_, polled], ..], latest::STARTED) = (polls, tag) {
                self.aggregator.entered_row(path).inspect(|row| row.add([times[1], *polled]));
            }
        }
        self.stream.keep_totals(time);
    }
}
