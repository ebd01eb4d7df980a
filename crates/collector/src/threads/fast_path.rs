//! Fast paths for a range with a literal name, a few numbers and one output.
//!
//! Each gives None, with nothing done, where the case is not its own. `ranges` handles every case.
//! None takes a lock of ours.

use super::stack::OpenFrame;
use super::thread::Thread;
use crate::names::Entry;
use crate::recorder::clock::Clock;
use crate::shapes::Shape;
use core::sync::atomic::{AtomicBool, AtomicU8, Ordering::*};
use rangemark_abi::field::Field;
use rangemark_format::{fields::first_slot, tag};
use rangemark_sink::Owed;

/// Which fast path a thread's ranges may take.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub(super) enum Route {
    Timeline,
    /// The timeline with counters, while the counters need no records.
    Metered,
    /// Past the limit on the timeline.
    Totals,
    /// To roctx, with no recording.
    Roctx,
    General,
}

/// The route that a thread chose last, which is the one worth trying. Each fast path checks for itself.
static LIKELY: AtomicU8 = AtomicU8::new(Route::Timeline as u8);
static IS_ROCTX_FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// The function whose constant is the likely route. Compiled separately, each route needs few registers.
macro_rules! by_route {
    ($function:ident) => {
        (&const { [$function::<0>, $function::<1>, $function::<2>, $function::<3>] })
            [$crate::threads::fast_path::likely()]
    };
}

pub(super) use by_route;

#[inline(always)]
pub(super) fn likely() -> usize {
    usize::from(LIKELY.load(Relaxed) % Route::General as u8)
}

/// The route `Roctx` would send foreign ranges back to roctx.
pub(super) fn forbid_only_roctx() {
    if !IS_ROCTX_FORBIDDEN.swap(true, SeqCst) {
        crate::epoch::advance();
    }
}

/// The values of a call whose keys and types are known.
#[derive(Clone, Copy)]
pub(super) struct Numbers<'a, const COUNT: usize> {
    pub(super) shape: &'static Shape,
    pub(super) values: &'a [u64; COUNT],
}

/// What is left for the general path to do once a fast path has done its part.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub(super) enum Rest {
    Nothing,
    /// A clock pair is due.
    Time,
    /// The fast path may have faulted, which is not the host's doing.
    Counters,
}

impl Thread {
    pub(super) fn choose_route(&mut self) {
        let is_measuring = self.outputs.is_recording() || !self.meter.is_idle();
        self.only_roctx =
            self.sinks.only_roctx().filter(|_| !is_measuring && !IS_ROCTX_FORBIDDEN.load(SeqCst));
        let may_be_fast = !self.sinks.any()
            && !self.is_paused
            && !crate::lease::is_guest()
            && self.stream.is_open()
            && self.stream.clock.is_counter();
        self.route = match (may_be_fast, self.aggregator.is_on, self.meter.is_idle()) {
            (true, false, true) => Route::Timeline,
            (true, false, false) => Route::Metered,
            (true, true, true) => Route::Totals,
            _ if self.only_roctx.is_some() => Route::Roctx,
            _ => Route::General,
        };
        if self.route != Route::General {
            LIKELY.store(self.route as u8, Relaxed);
        }
    }

    /// The thread's route, if it is the `likely` one.
    #[inline(always)]
    fn route_if(&self, likely: u8) -> Option<Route> {
        let all = [Route::Timeline, Route::Metered, Route::Totals, Route::Roctx];
        (self.route as u8 == likely).then_some(all[usize::from(likely)])
    }

    /// The time of an edge that may go to the timeline.
    #[inline(always)]
    fn edge_time(&self, is_metered: bool) -> Option<u64> {
        let now = self.stream.is_fast().then(Clock::counter)?;
        (!is_metered || self.meter.is_followed(&self.stream, now)).then_some(now)
    }

    #[inline(always)]
    fn rest(&self, is_metered: bool, is_end: bool) -> Rest {
        match () {
            () if is_metered && self.meter.may_have_faulted(&self.stream) => Rest::Counters,
            () if is_end && self.stream.owes_pair() => Rest::Time,
            () => Rest::Nothing,
        }
    }

    #[cold]
    pub(super) fn finish(&mut self, rest: Rest) {
        if rest == Rest::Counters && !self.meter.is_idle() {
            let since = self.meter.stop_at_last_record(&mut self.stream);
            return self.resume_meter(Some(since));
        }
        self.unmetered(|thread| {
            thread.stream.keep_time();
            thread.stream.keep_totals(thread.stream.clock.now());
        });
    }

    #[inline(always)]
    fn timeline_begin<const COUNT: usize>(
        &mut self,
        frame: OpenFrame,
        numbers: Option<Numbers<'_, COUNT>>,
        is_metered: bool,
    ) -> Option<(u64, Rest)> {
        let site = frame.site?;
        let differences = match numbers {
            Some(Numbers { shape, values }) => self.slots.differences(shape, values)?,
            None => [0; COUNT],
        };
        let now = self.edge_time(is_metered)?;
        // SAFETY: `edge_time` has checked, and there are at most `MAX_VALUES`.
        let mut writer = unsafe { self.stream.fast() };
        writer.begin(site, now);
        if differences.iter().fold(0, |all, difference| all | difference) == 0 {
            writer.unchanged::<COUNT>();
        } else {
            let slots = &mut *self.slots;
            for (index, &difference) in differences.iter().enumerate() {
                slots.change(first_slot(site.id).wrapping_add(index as u8), difference);
                writer.number(difference);
            }
        }
        writer.point_at(first_slot(site.id).wrapping_add(COUNT as u8));
        drop(writer);
        Some((self.stack.push(frame), self.rest(is_metered, false)))
    }

    #[inline(always)]
    fn timeline_end(&mut self, is_metered: bool) -> Option<Rest> {
        let now = self.edge_time(is_metered)?;
        // SAFETY: `edge_time` has checked.
        unsafe { self.stream.fast() }.edge(tag::END, now);
        self.stack.pop();
        Some(self.rest(is_metered, true))
    }

    /// Gives the token.
    #[inline(always)]
    pub(super) fn fast_begin<const COUNT: usize>(
        &mut self,
        likely: u8,
        site: &'static Entry,
        numbers: Option<Numbers<'_, COUNT>>,
        is_kept: bool,
    ) -> Option<(u64, Rest)> {
        let frame = OpenFrame { is_kept, ..OpenFrame::range(site) };
        match self.route_if(likely)? {
            _ if self.stack.is_full() => None,
            Route::Timeline => self.timeline_begin(frame, numbers, false),
            Route::Metered => self.timeline_begin(frame, numbers, true),
            Route::Totals if self.stream.is_fast() => {
                self.aggregator.fast_begin(site, numbers)?;
                Some((self.stack.push(frame), Rest::Nothing))
            }
            Route::Roctx => {
                let (roctx, _errno) = (self.only_roctx.as_ref()?, self.errno.keep());
                let token = self.stack.push(frame);
                roctx.push(site.label.text);
                Some((token, Rest::Nothing))
            }
            _ => None,
        }
    }

    /// Ends the innermost frame if `is_it` picks it.
    #[inline(always)]
    pub(super) fn fast_end(
        &mut self,
        likely: u8,
        is_it: impl FnOnce(&OpenFrame) -> bool,
    ) -> Option<Rest> {
        self.stack.innermost().filter(|frame| is_it(frame))?;
        match self.route_if(likely)? {
            Route::Timeline => self.timeline_end(false),
            Route::Metered => self.timeline_end(true),
            Route::Totals if self.stream.is_fast() => {
                let now = self.aggregator.fast_end()?;
                self.stack.pop();
                Some(if self.stream.owes_totals(now) { Rest::Time } else { Rest::Nothing })
            }
            Route::Roctx => {
                let (roctx, _errno) = (self.only_roctx.as_ref()?, self.errno.keep());
                self.stack.pop_if(|frame| frame.site.is_some() && frame.owed == Owed::default())?;
                roctx.pop();
                Some(Rest::Nothing)
            }
            _ => None,
        }
    }

    /// A call that exchanged data, and ends now.
    #[inline(always)]
    pub(super) fn fast_exchange(
        &mut self,
        name: &Entry,
        start: u64,
        size: [u64; 2],
    ) -> Option<Rest> {
        self.route_if(Route::Timeline as u8)?;
        let now = self.edge_time(false)?;
        // SAFETY: `edge_time` has checked, and the record has seven varints at most.
        unsafe { self.stream.fast() }.exchange(now, name, now.saturating_sub(start), size);
        Some(self.rest(false, true))
    }

    /// Sets a number of the innermost frame, if `is_it` picks the frame.
    #[inline(always)]
    pub(super) fn fast_field(
        &mut self,
        likely: u8,
        is_it: impl FnOnce(&OpenFrame) -> bool,
        field: &Field<'_>,
    ) -> Option<Rest> {
        self.stack.innermost().filter(|frame| is_it(frame) && self.stream.is_fast())?;
        let is_metered = match self.route_if(likely)? {
            Route::Timeline => false,
            Route::Metered => true,
            Route::Totals => return self.aggregator.fast_field(field).map(|()| Rest::Nothing),
            Route::Roctx | Route::General => return None,
        };
        let slot = self.stream.next_slot();
        let difference = self.slots.difference(slot, field)?;
        // What has taken long so far was the host's.
        (!is_metered || !self.meter.may_have_faulted(&self.stream)).then_some(())?;
        self.slots.change(slot, difference);
        // SAFETY: checked above.
        let mut writer = unsafe { self.stream.fast() };
        writer.number(difference);
        writer.point_at(slot.wrapping_add(1));
        drop(writer);
        Some(self.rest(is_metered, false))
    }
}
