//! One thread's counters, as the host would have seen them without us.
//!
//! The values stand still while the collector works: whatever accrues between [`Meter::read`] and
//! [`Meter::resume`] is left out, and so is the least that a read itself costs. Where a [`Forecast`]
//! holds it takes the kernel's place, and the next real read corrects it.

use super::forecast::Forecast;
use super::{Pace, Reader, Selection};
use crate::recorder::Stream;
use crate::recorder::clock::Clock;
use core::fmt::Display;
use rangemark_sys::{heap, text::StackText};

struct Slot {
    /// What the backend gave last, and what has been forecast since.
    raw: u64,
    pace: Pace,
    /// Whether `raw` is more than the backend has now.
    is_ahead: bool,
    wraps_at: u64,
    /// The least that the counter advances from one read to the next.
    cost: u64,
    /// What the host has counted since this thread's first marker.
    value: u64,
    /// The part of `value` that `advances` has handed out.
    handed_out: u64,
    state: State,
    reason: StackText<256>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Counting,
    Failed,
    /// `new_failure` has handed the failure out.
    KnownToHaveFailed,
}

impl Slot {
    #[cold]
    fn fail(&mut self, reason: &dyn Display) {
        if self.state == State::Counting {
            self.state = State::Failed;
            self.reason.append(format_args!("{reason}"));
        }
    }

    /// Gives how far the counter has advanced.
    #[inline]
    fn move_to(&mut self, now: u64) -> u64 {
        self.is_ahead = self.pace == Pace::Clock && now < self.raw;
        if self.is_ahead {
            return 0;
        }
        let before = core::mem::replace(&mut self.raw, now);
        now.checked_sub(before).unwrap_or_else(|| {
            if before >= self.wraps_at {
                self.fail(&"not collected: the counter ran backwards");
            }
            self.wraps_at.saturating_sub(before).saturating_add(now)
        })
    }
}

/// The default has no counter, and uses no heap.
#[derive(Default)]
pub(crate) struct Meter {
    slots: Vec<Slot>,
    /// Each reader, with the index of its first slot.
    readers: Vec<(usize, Box<dyn Reader>)>,
    /// Shows `slots` and `readers` to a leak checker.
    addresses: Option<&'static mut [usize; 2]>,
    /// Only if some counter has a known pace.
    forecast: Option<Forecast>,
    /// The slot that moves with the clock.
    timer: Option<usize>,
    has_unpaced: bool,
    /// Whether the last read asked the kernel.
    has_asked: bool,
    /// Whether the stream's reader is moving the timer with the clock, and edges need no counters.
    is_followed: bool,
}

impl Meter {
    const CALIBRATION_READS: usize = 16;

    /// Starts afresh, for the calling thread.
    pub(crate) fn open(&mut self, selection: &Selection, clock: Clock) {
        self.close();
        for group in &selection.at_edges {
            let first = self.slots.len();
            self.slots.extend(group.counters.iter().map(|counter| Slot {
                raw: 0,
                pace: Pace::Unknown,
                is_ahead: false,
                wraps_at: counter.wraps_at,
                cost: u64::MAX,
                value: 0,
                handed_out: 0,
                state: State::Counting,
                reason: StackText::new(),
            }));
            match group.backend.open_thread(&group.counters) {
                Ok(reader) => {
                    let slots = self.slots[first..].iter_mut().enumerate();
                    slots.for_each(|(index, slot)| slot.pace = reader.pace(index));
                    self.readers.push((first, reader));
                }
                Err(reason) => self.slots[first..].iter_mut().for_each(|slot| slot.fail(&reason)),
            }
        }
        if !self.is_idle() {
            **self.addresses.get_or_insert_with(|| heap::leak([0; 2])) =
                [self.slots.as_ptr().addr(), self.readers.as_ptr().addr()];
        }
        let has = |pace| self.slots.iter().any(|slot| slot.pace == pace);
        let has_paced = self.slots.iter().any(|slot| slot.pace != Pace::Unknown);
        self.forecast = has_paced.then(|| Forecast::new(clock, has(Pace::Faults)));
        self.has_unpaced = has(Pace::Unknown);
        self.timer = self.slots.iter().position(|slot| slot.pace == Pace::Clock);
        self.each_advance(true, |_, _| {});
        for round in 0..2 * Self::CALIBRATION_READS {
            let is_whole = round < Self::CALIBRATION_READS;
            self.each_advance(is_whole, |slot, advance| slot.cost = advance.min(slot.cost));
        }
        self.ask(|_, _| {});
    }

    pub(crate) fn close(&mut self) {
        self.slots.clear();
        self.readers.clear();
        (self.forecast, self.is_followed) = (None, false);
    }

    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.slots.is_empty()
    }

    /// Reads every counter if `is_whole`, and else those whose pace is unknown.
    #[inline]
    fn each_advance(&mut self, is_whole: bool, take: impl Fn(&mut Slot, u64)) {
        for (first, reader) in &mut self.readers {
            let give: super::Give<'_> =
                &mut |index, value| match (self.slots.get_mut(*first + index), value) {
                    (Some(slot), Ok(now)) => {
                        let advance = slot.move_to(now);
                        take(slot, advance);
                    }
                    (Some(slot), Err(reason)) => slot.fail(reason),
                    (None, _) => {}
                };
            if is_whole { reader.read(give) } else { reader.read_unpaced(give) }
        }
    }

    /// Reads every counter, and starts a forecast from there.
    fn ask(&mut self, take: impl Fn(&mut Slot, u64)) {
        self.forecast.iter_mut().for_each(Forecast::restart);
        self.each_advance(true, take);
        let is_ahead = self.slots.iter().any(|slot| slot.is_ahead);
        self.forecast.iter_mut().for_each(|forecast| forecast.resume(is_ahead));
    }

    /// Moves the timer to `now`, and gives its slot and by how much.
    #[inline]
    fn run_timer(&mut self, now: u64) -> Option<(&mut Slot, u64)> {
        let (ns, slot) = (self.forecast.as_mut()?.advance_to(now), &mut self.slots[self.timer?]);
        slot.raw += ns;
        Some((slot, ns))
    }

    #[inline]
    fn is_foreseen(&self, now: u64) -> bool {
        self.forecast
            .as_ref()
            .is_some_and(|forecast| !forecast.is_due(now) && forecast.holds(forecast.at, now))
    }

    /// Takes in the edges that the fast path has written. Says if there may have been any.
    fn stop_following(&mut self, stream: &Stream) -> bool {
        let was_followed = core::mem::take(&mut self.is_followed);
        if was_followed && let Some((slot, ns)) = self.run_timer(stream.last) {
            (slot.value, slot.handed_out) = (slot.value + ns, slot.handed_out + ns);
        }
        was_followed
    }

    /// Charges the host with what has accrued since the last read. Gives the time.
    pub(crate) fn read(&mut self, stream: &mut Stream) -> u64 {
        let charge = |slot: &mut Slot, advance: u64| {
            slot.value = slot.value.wrapping_add(advance.saturating_sub(slot.cost));
        };
        let (was_followed, mut now) = (self.stop_following(stream), stream.clock.now());
        self.has_asked = !self.is_foreseen(now);
        if self.has_asked {
            self.ask(charge);
            now = self.forecast.as_ref().map_or_else(|| stream.clock.now(), |forecast| forecast.at);
        } else {
            self.run_timer(now).into_iter().for_each(|(slot, ns)| slot.value += ns);
            if self.has_unpaced {
                self.each_advance(false, charge);
            }
        }
        if was_followed {
            self.record_changes(stream);
        }
        now
    }

    /// Whether another thread had the processor between `since` and `now`, while the counters were read.
    ///
    /// Asking the kernel for a thread's time makes it notice a time slice that is used up, so switches
    /// gather in our reads. Without us they would have come in the range that used the slice.
    pub(crate) fn was_preempted(&self, clock: Clock, since: u64, now: u64) -> bool {
        let is_long = now.saturating_sub(since) > 256 * u64::from(clock.shorter_than_a_fault);
        self.has_asked && !self.has_unpaced && is_long
    }

    /// For when the fast path may have faulted: the counters stand still from its last record on.
    pub(crate) fn stop_at_last_record(&mut self, stream: &mut Stream) -> u64 {
        let since = stream.last;
        if self.stop_following(stream) {
            self.record_changes(stream);
        }
        since
    }

    /// Forgets what has accrued `since` the last read. Work that was too quick to have faulted or
    /// slept needs no second read. `may_follow` says that the next edges may take the fast path.
    pub(crate) fn resume(&mut self, since: u64, stream: &mut Stream, may_follow: bool) {
        stream.make_room();
        let now = stream.clock.now();
        let is_long = now.wrapping_sub(since) > stream.clock.shorter_than_a_fault.into();
        let is_foreseen = self.is_foreseen(now);
        if is_foreseen {
            self.run_timer(now);
        }
        if is_long && !is_foreseen {
            self.ask(|_, _| {});
        } else if self.has_unpaced && self.forecast.is_some() && (is_long || self.has_asked) {
            self.each_advance(false, |_, _| {});
        }
        let is_steady = may_follow && !self.has_unpaced && self.failures().next().is_none();
        if let Some(forecast) =
            self.forecast.as_mut().filter(|forecast| is_steady && forecast.is_trusted())
        {
            stream.follow(forecast.at, self.timer, forecast.rate);
            (forecast.at, self.is_followed) = (stream.last, true);
        }
    }

    /// Whether an edge at `now` needs no record of counters.
    #[inline(always)]
    pub(crate) fn is_followed(&self, stream: &Stream, now: u64) -> bool {
        self.is_followed
            && self.forecast.as_ref().is_some_and(|forecast| forecast.holds(stream.last, now))
    }

    /// Whether the collector's work since the stream's last record may have counted as the host's fault.
    #[inline(always)]
    pub(crate) fn may_have_faulted(&self, stream: &Stream) -> bool {
        self.forecast.as_ref().is_some_and(|forecast| {
            forecast.has_faults() && !forecast.holds(stream.last, Clock::counter())
        })
    }

    /// Each counter at the last read, if it still counts.
    pub(crate) fn values(&self) -> impl Iterator<Item = Option<u64>> {
        self.slots.iter().map(|slot| (slot.state == State::Counting).then_some(slot.value))
    }

    /// Like [`values`](Self::values), also if the last edge took the fast path.
    pub(crate) fn values_at_last_edge(&self, stream: &Stream) -> impl Iterator<Item = Option<u64>> {
        let followed = self.forecast.as_ref().filter(|_| self.is_followed);
        let more = followed.map_or(0, |forecast| forecast.ns_until(stream.last));
        let with_more = move |(index, value): (usize, Option<u64>)| {
            Some(value? + if self.timer == Some(index) { more } else { 0 })
        };
        self.values().enumerate().map(with_more)
    }

    /// Writes what has changed since the last call. Faults and switches have mostly not moved.
    #[inline(always)]
    pub(crate) fn record(&mut self, stream: &mut Stream) {
        if self
            .slots
            .iter()
            .any(|slot| slot.value != slot.handed_out || slot.state == State::Failed)
        {
            self.record_changes(stream);
        }
    }

    fn record_changes(&mut self, stream: &mut Stream) {
        while let Some((index, reason)) = self.new_failure() {
            stream.counter_lost(index, reason);
        }
        stream.counters(self.advances());
    }

    /// How far each counter has advanced since the last call.
    fn advances(&mut self) -> impl Iterator<Item = u64> {
        let slots = self.slots.iter_mut();
        slots.map(|slot| {
            slot.value.wrapping_sub(core::mem::replace(&mut slot.handed_out, slot.value))
        })
    }

    /// Each counter that has stopped counting, and why.
    pub(crate) fn failures(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let failed =
            self.slots.iter().enumerate().filter(|(_, slot)| slot.state != State::Counting);
        failed.map(|(index, slot)| (index, slot.reason.as_bytes()))
    }

    /// A counter that has stopped counting, once, and why.
    fn new_failure(&mut self) -> Option<(usize, &[u8])> {
        let index = self.slots.iter().position(|slot| slot.state == State::Failed)?;
        self.slots[index].state = State::KnownToHaveFailed;
        Some((index, self.slots[index].reason.as_bytes()))
    }
}
