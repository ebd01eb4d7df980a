//! When a thread's CPU time, faults and switches are known without asking the kernel.
//!
//! A thread that has stayed on its processor has used as much CPU time as the clock shows. It has stayed if
//! too little time has passed for a switch, or if the kernel's page for it has not changed. Perf does
//! not see every fault that `getrusage` counts, so only time rules out a fault.

use super::cpu::page::Page;
use crate::recorder::clock::Clock;
use rangemark_format::followed_ns;

/// The kernel is asked at least this often, as the clock also counts time that a hypervisor took.
const LONGEST_NS: u64 = 250_000;
/// The clock's rate is good to 0.05% after this long.
const LEAST_SPAN_NS: u64 = 100_000;

pub(super) struct Forecast {
    clock: Clock,
    has_faults: bool,
    page: Option<Page>,
    /// The page's changes when the kernel was last asked.
    changes: u32,
    /// The tick up to which the counters are known.
    pub(super) at: u64,
    /// The forecast holds until this tick, and not at all if that is 0.
    until: u64,
    /// Nanoseconds in 2^32 ticks, or 0 until the rate is known.
    pub(super) rate: u64,
    /// The ticks and nanoseconds that the rate is measured from, and the tick at which the rate is next measured.
    origin: [u64; 2],
    next_measure: u64,
}

impl Forecast {
    pub(super) fn new(clock: Clock, has_faults: bool) -> Self {
        let page = if has_faults { None } else { Page::of_switches() };
        let [ticks, ns, ..] = clock.pair();
        let origin = [ticks, ns];
        Self {
            clock,
            has_faults,
            page,
            changes: 0,
            at: 0,
            until: 0,
            rate: 0,
            origin,
            next_measure: 0,
        }
    }

    /// Whether the collector's own faults would count.
    #[inline(always)]
    pub(super) fn has_faults(&self) -> bool {
        self.has_faults
    }

    pub(super) fn is_trusted(&self) -> bool {
        self.until != 0
    }

    #[inline(always)]
    pub(super) fn is_due(&self, now: u64) -> bool {
        now >= self.until
    }

    /// Whether nothing but the clock has moved from `since`, up to which the forecast held, until `now`.
    #[inline(always)]
    pub(super) fn holds(&self, since: u64, now: u64) -> bool {
        now.wrapping_sub(since) <= self.clock.shorter_than_a_fault.into()
            || (!self.is_due(now)
                && self.page.as_ref().is_some_and(|page| page.changes() == self.changes))
    }

    /// Gives the nanoseconds that have passed.
    #[inline]
    pub(super) fn advance_to(&mut self, now: u64) -> u64 {
        let ns = self.ns_until(now);
        self.at = self.at.max(now);
        ns
    }

    #[inline]
    pub(super) fn ns_until(&self, now: u64) -> u64 {
        followed_ns(now.saturating_sub(self.at), self.rate)
    }

    /// Before the kernel is asked.
    pub(super) fn restart(&mut self) {
        self.changes = self.page.as_ref().map_or(0, Page::changes);
    }

    /// After the kernel was asked. `is_ahead` says that earlier forecasts have given more than the kernel counted.
    pub(super) fn resume(&mut self, is_ahead: bool) {
        self.at = self.clock.now();
        if self.at >= self.next_measure {
            self.measure();
        }
        let longest = (LONGEST_NS << 32).checked_div(self.rate).filter(|_| !is_ahead);
        self.until = longest.map_or(0, |ticks| self.at + ticks);
    }

    /// Measures the clock's rate over spans that double, up to about a second.
    #[cold]
    fn measure(&mut self) {
        let [ticks, ns, ..] = self.clock.pair();
        let [span, span_ns] =
            [ticks.saturating_sub(self.origin[0]), ns.saturating_sub(self.origin[1])];
        if span_ns >= LEAST_SPAN_NS && span > 0 {
            self.rate = ((u128::from(span_ns) << 32) / u128::from(span)) as u64;
            self.origin = [ticks, ns];
        }
        self.next_measure = ticks + (2 * span).min(1 << 31);
    }
}
