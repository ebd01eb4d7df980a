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
use rangemark_format::{latest, record, row, tally};
use rangemark_sink::Ids;

#[derive(Clone, Copy)]
pub(super) struct StartedRange {
    site: &'static Entry,
    /// None if the start was not recorded.
    path: Option<&'static Entry>,
    vendor_ids: Ids,
    era: u32,
    /// When it started, if that was past the limit on the timeline.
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
        self.unmetered(|thread| thread.try_start(marker)).unwrap_or_else(dropped)
    }

    fn try_start(&mut self, marker: &Marker<'_>) -> Option<u64> {
        let site = self.site_of(marker)?;
        let path = if self.stream.is_open() && !self.is_paused {
            Some(names::path(self.stack.path()?, site)?)
        } else {
            None
        };
        let (handle, slot) = self.spares.take()?;
        let mut range = StartedRange {
            site,
            path,
            vendor_ids: marker
                .message(&self.sinks)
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
                path.into_iter().for_each(|path| thread.stream.start(handle >> 1, path))
            });
        }
        // SAFETY: no handle names the slot yet, so only this thread reaches it.
        unsafe { (*slot.range.get()).write(range) };
        slot.handle.store(handle, Release);
        Some(handle)
    }

    pub(super) fn resume(&mut self, handle: u64) -> u64 {
        let Some(slot) = open_slot(handle).filter(|_| !self.stack.is_full()) else {
            return dropped();
        };
        // SAFETY: an open range was written, and the handle's owner does not stop it during this call.
        let range = unsafe { (*slot.range.get()).assume_init_ref() };
        self.unmetered(|thread| {
            thread.push_to_sinks(&Marker::plain(range.site));
            let path = range.path.unwrap_or(&names::ROOT);
            if range.recorded_path().is_none() {
                thread.record_context(path);
            } else if thread.is_aggregating() {
                thread.aggregate_open(FrameKind::Poll(handle), Work::default());
            } else {
                slot.resumes.fetch_add(1, Relaxed);
                thread.record_counters();
                thread.stream.resume(handle >> 1, path);
            }
            thread.stack.push(OpenFrame::pinned(Some(range.site), Some(path)))
        })
    }

    /// `fields` have been set since it started.
    pub(super) fn stop(&mut self, handle: u64, fields: &[Option<KeptField>]) {
        let time = self.stream.is_open().then(|| self.stream.clock.now());
        let Some(slot) = Slot::of(handle)
            .filter(|slot| slot.handle.compare_exchange(handle, 0, AcqRel, Relaxed).is_ok())
        else {
            return tallies::count(tally::END_WITHOUT_BEGIN);
        };
        // SAFETY: an open range was written, and the exchange made the slot this thread's.
        let range = unsafe { (*slot.range.get()).assume_init_mut() };
        self.unmetered(|thread| {
            if let Some(label) = range.site.label_for_sinks() {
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
                    Some(_) => thread.aggregate_stop(time, range, path, polls.unwrap_or_default()),
                    None => thread.record_stop(time, handle, slot, range, polls.as_deref()),
                }
            }
            thread.spares.give(handle);
        });
    }

    fn record_stop(
        &mut self,
        time: u64,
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
        self.stream.stop(time, handle >> 1, polls);
    }

    fn aggregate_stop(
        &mut self,
        time: u64,
        range: &StartedRange,
        path: &Entry,
        polls: &[[u64; 2]],
    ) {
        let total = time.saturating_sub(range.aggregated_at.unwrap_or(time));
        let covered = polls.first().map_or(0, |[total, own]| total - own);
        let counters = polls.iter().skip(1).copied();
        let measures = [[total, total.saturating_sub(covered)]].into_iter().chain(counters);
        if let Some(row) = self.aggregator.row_of(path) {
            let times = EndedCall { measures, lost: range.lost, work: range.work }.add_to(row);
            self.record_latest(latest::STARTED, time, row, times, range.work);
        }
        self.stream.keep_totals(time);
    }
}
