//! Ranges, marks and contexts on one thread.
//!
//! At a begin the clock is read last and at an end first, so a range's time leaves out the vendors'
//! calls and the reading of its own counters.

use super::names::{self, Entry};
use super::stack::Frame;
use super::thread::Thread;
use crate::format::tally;
use crate::marker::field::Field;
use crate::os::message::warn_once;
use crate::os::text::Shown;
use crate::recorder::header;

/// A range or mark that is about to be delivered.
#[derive(Clone, Copy)]
pub(super) struct Marker<'a> {
    pub(super) site: &'static Entry,
    /// A name made at run time, which replaces the site's.
    pub(super) name: Option<&'a [u8]>,
    pub(super) fields: &'a [Field<'a>],
}

/// Counts a marker that is not delivered, and gives its token.
#[cold]
pub(super) fn dropped() -> u64 {
    header::count(tally::DROPPED);
    0
}

impl Thread {
    /// A begin that only the recorder wants.
    #[inline(always)]
    pub(super) fn quick_begin(&mut self, site: &'static Entry) -> Option<u64> {
        if !self.stream.is_quick() || self.stack.is_full() {
            return None;
        }
        let token = self.stack.push(Frame::range(site));
        // SAFETY: checked above.
        unsafe { self.stream.quick_begin(site) };
        Some(token)
    }

    /// The end of the innermost frame, when only the recorder wants it. Says if a clock pair is due.
    #[inline(always)]
    pub(super) fn quick_end(&mut self, token: u64) -> Option<bool> {
        if !self.stream.is_quick() {
            return None;
        }
        self.stack.pop(token)?;
        // SAFETY: checked above.
        Some(unsafe { self.stream.quick_end() })
    }

    /// Reads the counters, then does `work` without charging it to any range.
    ///
    /// Work that was too quick to have faulted or slept needs no second read.
    #[inline(always)]
    pub(super) fn unmetered<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let clock = self.stream.clock;
        let since = (!self.meter.is_idle()).then(|| {
            self.meter.read();
            clock.now()
        });
        let result = work(self);
        if since.is_some_and(|since| clock.now().wrapping_sub(since) > clock.shorter_than_a_fault())
        {
            self.meter.discount();
        }
        result
    }

    pub(super) fn site(
        &mut self,
        domain: &[u8],
        name: Option<&[u8]>,
        has_listener: bool,
    ) -> Option<&'static Entry> {
        self.unmetered(|thread| {
            if !(has_listener || thread.vendors.any() || thread.outputs.is_recording()) {
                warn_once!(
                    "ranges of \"{}\" are on, but nothing listens; use `rangemark run`, rocprofv3 or \
                     nsys, or set RANGEMARK_OUTPUT to a directory",
                    Shown(domain)
                );
            }
            let domain = names::domain(domain)?;
            thread.vendors.introduce(domain);
            let site = name.map_or(Some(domain), |name| names::literal(domain, name))?;
            thread.vendors.introduce(site);
            Some(site)
        })
    }

    /// Cuts the marker's name at the limit, and gives the site that the recorder knows it by.
    #[inline(always)]
    pub(super) fn settle(&self, marker: &mut Marker<'_>) -> Option<&'static Entry> {
        marker.name = marker.name.map(|name| header::within(name, names::MAX_LENGTH));
        match marker.name {
            Some(name) if self.outputs.is_recording() => {
                names::made_at_run_time(marker.site.domain(), name)
            }
            _ => Some(marker.site),
        }
    }

    /// Says whether the marker's own record is to follow, and if so writes its fields.
    #[inline(always)]
    pub(super) fn record_fields(&mut self, marker: &Marker<'_>) -> bool {
        if self.stream.is_open() {
            marker.fields.iter().for_each(|field| self.record_field(None, field));
        } else if self.outputs.is_recording() {
            dropped();
        }
        self.stream.is_open()
    }

    fn record_field(&mut self, above: Option<usize>, field: &Field<'_>) {
        match names::key(field.key.get().unwrap_or_default()) {
            Some(key) => self.stream.field(above, key, &field.value),
            None => header::count(tally::FOLDED),
        }
    }

    #[inline(always)]
    pub(super) fn record_counters(&mut self) {
        if !self.meter.is_idle() {
            self.stream.counters(&mut self.meter);
        }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, marker: &Marker<'_>) -> u64 {
        if self.stack.is_full() {
            return dropped();
        }
        self.unmetered(|thread| {
            let mut marker = *marker;
            let Some(site) = thread.settle(&mut marker) else { return dropped() };
            let token = thread.stack.push(Frame::range(site));
            thread.vendors.push(&marker, thread.scratch);
            if thread.record_fields(&marker) {
                thread.record_counters();
                thread.stream.begin(site);
            }
            token
        })
    }

    #[inline(always)]
    pub(super) fn end(&mut self, token: u64) {
        let time = self.stream.is_open().then(|| self.stream.clock.now());
        self.unmetered(|thread| {
            let Some((frame, above)) = thread.stack.remove(token) else {
                return header::count(tally::END_WITHOUT_BEGIN);
            };
            let count = above.len();
            thread.vendors.pop(&frame, above);
            if let Some(time) = time {
                thread.record_counters();
                thread.stream.end(time, count);
            }
        });
    }

    pub(super) fn late_field(&mut self, token: u64, field: &Field<'_>) {
        if let Some(above) = self.stack.count_above(token).filter(|_| self.stream.is_open()) {
            self.unmetered(|thread| thread.record_field(Some(above), field));
        }
    }

    pub(super) fn mark(&mut self, marker: &Marker<'_>) {
        self.unmetered(|thread| {
            let mut marker = *marker;
            let Some(site) = thread.settle(&mut marker) else {
                return header::count(tally::DROPPED);
            };
            thread.vendors.mark(&marker, thread.scratch);
            if thread.record_fields(&marker) {
                thread.stream.mark(site);
            }
        });
    }

    pub(super) fn current_path(&mut self) -> Option<&'static Entry> {
        let path = self.unmetered(|thread| thread.stack.path());
        if path.is_none() {
            header::count(tally::FOLDED);
        }
        path
    }

    pub(super) fn enter(&mut self, path: &'static Entry) -> u64 {
        if self.stack.is_full() {
            return dropped();
        }
        self.unmetered(|thread| {
            thread.record_counters();
            thread.stream.context(path);
            thread.stack.push(Frame::pinned(None, Some(path)))
        })
    }
}
