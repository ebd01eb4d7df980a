//! Ranges, marks and contexts on one thread.
//!
//! At a begin the clock is read last and at an end first, so a range's time leaves out the vendors'
//! calls and the reading of its own counters.

use super::aggregate::{FrameKind, Work};
use super::fast_path::Route;
use super::mail;
use super::stack::{self, OpenFrame};
use super::thread::Thread;
use crate::devices::Journal;
use crate::names::{self, Entry};
use crate::tallies;
use rangemark_abi::field::Field;
use rangemark_abi::table::INNERMOST;
use rangemark_format::tally;
use rangemark_sink::{Message, Sinks};
use rangemark_sys::signals::Deferred;

/// A range or mark that is about to be delivered.
pub(super) struct Marker<'a> {
    pub(super) site: &'static Entry,
    /// A name made at run time, which replaces the site's.
    pub(super) name: Option<&'a [u8]>,
    pub(super) fields: &'a [Field<'a>],
    /// NVTX's colour and category.
    pub(super) style: [u32; 2],
    /// Its file and line.
    pub(super) source: Option<(&'a [u8], u32)>,
}

impl<'a> Marker<'a> {
    /// The marker as `sinks` get it, if they are to get it.
    #[inline(always)]
    pub(super) fn message(&self, sinks: &Sinks) -> Option<Message<'a>> {
        let site = sinks.any().then(|| self.site.label_for_sinks())??;
        Some(Message { site, name: self.name, fields: self.fields, style: self.style })
    }

    #[inline(always)]
    pub(super) fn plain(site: &'static Entry) -> Self {
        Self { site, name: None, fields: &[], style: [0; 2], source: None }
    }
}

/// Counts a marker that is not delivered, and gives its token.
#[cold]
pub(super) fn dropped() -> u64 {
    tallies::count(tally::DROPPED);
    0
}

impl Thread {
    /// Reads the counters, and gives the time. What follows until `resume_meter` is charged to no range.
    #[inline(always)]
    fn pause_meter(&mut self) -> Option<u64> {
        (!self.meter.is_idle()).then(|| self.meter.read(&mut self.stream))
    }

    #[inline(always)]
    pub(super) fn resume_meter(&mut self, since: Option<u64>) {
        if let Some(since) = since {
            self.meter.resume(since, &mut self.stream, self.route == Route::Metered);
        }
    }

    /// Does `work` without charging it to any range.
    #[inline(always)]
    pub(super) fn unmetered<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let since = self.pause_meter();
        let result = work(self);
        self.resume_meter(since);
        result
    }

    /// The site that the recorder knows the marker by.
    #[inline(always)]
    pub(super) fn site_of(&self, marker: &Marker<'_>) -> Option<&'static Entry> {
        let Some(name) = marker.name.filter(|_| self.outputs.is_recording()) else {
            return Some(marker.site);
        };
        let site = names::made_at_run_time(marker.site.domain(), name)?;
        marker.source.inspect(|&source| site.locate(source, false));
        Some(site)
    }

    /// Writes the marker's fields and then its own record. If the recording has stopped, counts it.
    #[inline(always)]
    pub(super) fn record(&mut self, marker: &Marker<'_>, write: impl FnOnce(&mut Self)) {
        if self.stream.is_open() {
            marker.fields.iter().for_each(|field| self.record_field(None, field));
            write(self);
        }
        self.count_if_stopped();
    }

    #[inline(always)]
    fn count_if_stopped(&self) {
        if !self.stream.is_open() && self.outputs.is_recording() {
            dropped();
        }
    }

    /// A few numbers follow their begin, in their short form.
    #[inline(always)]
    fn record_begin(&mut self, site: &Entry, marker: &Marker<'_>) {
        let (first, fields) = (rangemark_format::fields::first_slot(site.id), marker.fields);
        let are_numbers =
            self.stream.is_open() && self.slots.prepare(first, fields, &mut self.stream).is_some();
        self.record(
            &Marker { fields: if are_numbers { &[] } else { fields }, ..*marker },
            |thread| {
                thread.record_counters();
                thread.stream.begin(site);
            },
        );
        if are_numbers {
            self.slots.write(fields, &mut self.stream);
        }
    }

    fn record_late_field(&mut self, above: usize, field: &Field<'_>) {
        let (slot, fields) = (self.stream.next_slot(), core::slice::from_ref(field));
        match (above == 0).then(|| self.slots.prepare(slot, fields, &mut self.stream)).flatten() {
            Some(()) => self.slots.write(fields, &mut self.stream),
            None => self.record_field(Some(above), field),
        }
    }

    /// A range that begins during a pause reaches the sinks. In the recording it is a context that changes no path.
    #[cold]
    fn begin_while_paused(&mut self, marker: &Marker<'_>) -> u64 {
        self.unmetered(|thread| {
            let Some(path) = thread.stack.path() else { return dropped() };
            thread.record_context(path);
            thread.push_to_sinks(marker);
            let frame = OpenFrame::pinned(None, Some(path));
            thread.stack.push(OpenFrame { site: Some(marker.site), ..frame })
        })
    }

    #[inline(never)]
    pub(super) fn record_field(&mut self, above: Option<usize>, field: &Field<'_>) {
        match names::key(field.key.get().unwrap_or_default()) {
            Some(key) => self.stream.field(above, key, &field.value),
            None => tallies::count(tally::FIELDS_DROPPED),
        }
    }

    #[inline(always)]
    pub(super) fn record_counters(&mut self) {
        if !self.meter.is_idle() {
            self.meter.record(&mut self.stream);
        }
    }

    #[inline(always)]
    pub(super) fn push_to_sinks(&mut self, marker: &Marker<'_>) {
        if let Some(message) = marker.message(&self.sinks) {
            self.sinks.push(&message, self.scratch);
        }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, marker: &Marker<'_>) -> u64 {
        if self.stack.is_full() {
            return dropped();
        } else if self.is_paused {
            return self.begin_while_paused(marker);
        }
        let since = self.pause_meter();
        let Some(site) = self.site_of(marker) else { return dropped() };
        let token = self.stack.push(OpenFrame::range(site));
        self.push_to_sinks(marker);
        if self.is_aggregating() {
            self.aggregate_begin(site, marker);
        } else {
            self.record_begin(site, marker);
        }
        self.resume_meter(since);
        token
    }

    #[inline(always)]
    pub(super) fn end(&mut self, token: u64) {
        let clock = self.stream.clock;
        let time = self.stream.is_open().then(|| clock.now());
        let since = self.pause_meter();
        let resumed = since.and(time).map(|time| (time, clock.now()));
        let resumed = resumed.filter(|&(time, now)| self.meter.was_preempted(clock, time, now));
        self.end_at(token, resumed.map(|(_, now)| now).or(time), since);
    }

    /// Ends the ranges that other threads have ended for this one.
    pub(super) fn end_mailed(&mut self) {
        while let Some(mail::End { token, time }) = mail::take(self.stack.number()) {
            let since = self.pause_meter();
            self.end_at(token, self.stream.is_open().then_some(time), since);
        }
    }

    /// `time` is None while nothing is recorded. The meter has been paused `since`.
    #[inline(always)]
    fn end_at(&mut self, token: u64, mut time: Option<u64>, since: Option<u64>) {
        if let Some(time) = time.take_if(|_| self.aggregator.is_on)
            && let Some(above) = self.stack.count_above(token)
        {
            self.aggregate_end(time, above);
        }
        let above = match self.stack.pop_if(|frame| frame.token == token) {
            Some(frame) => {
                self.sinks.pop(*frame, &mut []);
                Some(0)
            }
            None => self.end_out_of_order(token),
        };
        if let (Some(time), Some(above)) = (time, above) {
            self.record_counters();
            self.stream.end(time, above);
        }
        self.resume_meter(since);
    }

    /// Gives how many frames were inside the one that ends.
    #[cold]
    fn end_out_of_order(&mut self, token: u64) -> Option<usize> {
        let Some((frame, above)) = self.stack.remove(token) else {
            let owner = stack::owner_of(token);
            let is_anothers =
                token & 1 == 1 && owner != self.stack.number() && super::pool::exists(owner);
            let end = mail::End { token, time: self.stream.clock.now() };
            if is_anothers.then(|| mail::post(end)).flatten().is_none() {
                tallies::count(tally::END_WITHOUT_BEGIN);
            }
            return None;
        };
        self.sinks.pop(frame, above);
        Some(above.len())
    }

    pub(super) fn late_field(&mut self, token: u64, field: &Field<'_>) {
        let above = if token == INNERMOST {
            self.stack.count_above_range()
        } else {
            self.stack.count_above(token)
        };
        match above.filter(|_| self.stream.is_open()) {
            Some(above) if self.aggregator.is_on => self.aggregator.set_field(above, field),
            Some(above) => self.unmetered(|thread| thread.record_late_field(above, field)),
            None => {}
        }
    }

    pub(super) fn mark(&mut self, marker: &Marker<'_>) {
        self.unmetered(|thread| {
            let Some(site) = thread.site_of(marker) else {
                return tallies::count(tally::DROPPED);
            };
            if let Some(message) = marker.message(&thread.sinks) {
                thread.sinks.mark(&message, thread.scratch);
            }
            if thread.is_paused {
                return;
            } else if thread.is_aggregating() {
                return thread.aggregate_mark(site, marker.fields);
            }
            thread.record(marker, |thread| thread.stream.mark(site));
        });
    }

    /// Notes a kernel that its library times itself, and gives its ticket.
    pub(super) fn launch_own(&mut self, marker: &Marker<'_>) -> u64 {
        let (Some(launch), mut ticket) = (self.launch(), 0) else { return 0 };
        let (domain, name) = (marker.site.domain().text, marker.name.unwrap_or(marker.site.text));
        self.unmetered(|_| {
            let _deferred = Deferred::new();
            Journal::with(|journal| ticket = journal.expect_own(domain, name, launch))
        });
        ticket
    }

    pub(super) fn current_path(&mut self) -> Option<&'static Entry> {
        let path = self.unmetered(|thread| thread.stack.path());
        if path.is_none() {
            tallies::count(tally::MERGED_NAMES);
        }
        path
    }

    pub(super) fn enter(&mut self, path: &'static Entry) -> u64 {
        if self.stack.is_full() {
            return dropped();
        }
        self.unmetered(|thread| {
            thread.record_context(path);
            thread.stack.push(OpenFrame::pinned(None, Some(path)))
        })
    }

    pub(super) fn record_context(&mut self, path: &Entry) {
        if self.is_aggregating() {
            return self.aggregate_open(FrameKind::Context, Work::default());
        }
        self.record_counters();
        self.stream.context(path);
    }
}
