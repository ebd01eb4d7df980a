//! Dividing what devices counted among the ranges that were open meanwhile.
//!
//! All threads of a machine move through time together. A [`Meter`] sorts its device's curve by how
//! many threads have a range open, and each thread's [`Ledger`] reads the meter at every edge. What one
//! thread had alone goes to its innermost range or poll, so self values never count anything twice.

use super::samples::Curve;
use crate::analyses::samples::Account;
use crate::event::{Amount, Counted};
use std::num::Wrapping;

/// A meter's running totals, which change only as time passes.
#[derive(Clone, Copy, Default)]
struct Reading {
    alone: Wrapping<i128>,
    shared: Wrapping<i128>,
    /// How long samples have covered, in all and while the device was shared.
    ns: u64,
    shared_ns: u64,
}

impl Reading {
    /// Adds what came between two other readings.
    fn add(&mut self, from: &Self, until: &Self) {
        self.alone += until.alone - from.alone;
        self.shared += until.shared - from.shared;
        self.ns += until.ns - from.ns;
        self.shared_ns += until.shared_ns - from.shared_ns;
    }
}

/// One counter of one device.
pub(super) struct Meter {
    curve: Curve,
    time: u64,
    amount: Wrapping<i128>,
    /// Threads that have a range open, in the processes that sample the device.
    busy: usize,
    reading: Reading,
    outside_ns: u64,
}

impl Meter {
    pub(super) fn new(curve: Curve) -> Self {
        let (amount, reading) = Default::default();
        Self { curve, time: 0, amount, busy: 0, reading, outside_ns: 0 }
    }

    fn read(&mut self, time: u64) -> Reading {
        self.time = time.max(self.time);
        let (amount, ns) = self.curve.at(self.time);
        let more = Wrapping(amount) - std::mem::replace(&mut self.amount, Wrapping(amount));
        let longer = ns - std::mem::replace(&mut self.reading.ns, ns);
        match self.busy {
            0 => self.outside_ns += longer,
            1 => self.reading.alone += more,
            _ => {
                self.reading.shared += more;
                self.reading.shared_ns += longer;
            }
        }
        self.reading
    }

    /// Closes the meter into its account, once every thread has ended.
    pub(super) fn close(mut self, account: &mut Account) {
        let Reading { alone, shared, ns, .. } = self.read(u64::MAX);
        (account.alone, account.shared) = (alone.0, shared.0);
        account.outside = (self.amount - alone - shared).0;
        (account.sampled_ns, account.outside_ns) = (ns, self.outside_ns);
    }
}

/// One counter in one process.
pub(super) struct Tap {
    pub(super) column: usize,
    pub(super) is_gauge: bool,
    /// Whether the counter's devices are averaged, as for a percentage, and not added.
    pub(super) is_mean: bool,
    pub(super) lost: Option<usize>,
    /// The period after its last sample, which counts as no gap: a count that moves in steps is
    /// sampled only when it moves, so every process ends within a step.
    pub(super) last_step: (u64, u64),
    /// For each of its devices, the index of the meter and of the account.
    pub(super) devices: Vec<(usize, usize)>,
}

struct Entry {
    start: Reading,
    own: Reading,
}

/// One thread's open ranges and polls.
pub(super) struct Ledger<'a> {
    taps: &'a [Tap],
    /// For each device of each tap, its meter and what the meter read at the last edge.
    last: Vec<(usize, Reading)>,
    starts: Vec<u64>,
    /// `last.len()` entries for each start.
    entries: Vec<Entry>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(taps: &'a [Tap]) -> Self {
        let devices = taps.iter().flat_map(|tap| &tap.devices);
        let last = devices.map(|&(meter, _)| (meter, Reading::default())).collect();
        Self { taps, last, starts: Vec::new(), entries: Vec::new() }
    }

    #[inline]
    pub(super) fn has_taps(&self) -> bool {
        !self.taps.is_empty()
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.starts.is_empty()
    }

    fn advance(&mut self, time: u64, meters: &mut [Meter]) {
        let innermost = self.entries.len().saturating_sub(self.last.len());
        for (index, (meter, last)) in self.last.iter_mut().enumerate() {
            let now = meters[*meter].read(time);
            if let Some(entry) = self.entries.get_mut(innermost + index) {
                entry.own.add(last, &now);
            }
            *last = now;
        }
    }

    pub(super) fn begin(&mut self, time: u64, meters: &mut [Meter]) {
        self.advance(time, meters);
        if !self.is_busy() {
            self.last.iter().for_each(|&(meter, _)| meters[meter].busy += 1);
        }
        self.starts.push(time);
        let entries = self.last.iter().map(|&(_, start)| Entry { start, own: Reading::default() });
        self.entries.extend(entries);
    }

    /// Ends the range or poll that has `above` others inside it. Adds its counters, and its share of each account.
    pub(super) fn end(
        &mut self,
        (above, time): (usize, u64),
        meters: &mut [Meter],
        counted: &mut Vec<(usize, Counted)>,
        shares: &mut Vec<(usize, i128)>,
    ) {
        self.advance(time, meters);
        let (index, width) = (self.starts.len() - 1 - above, self.last.len());
        let began = self.starts.remove(index);
        let mut ends = self.entries.drain(index * width..(index + 1) * width).zip(&self.last);
        for tap in self.taps {
            let mut sum = Amount { lost: tap.lost, ..Amount::default() };
            let excused = time.min(tap.last_step.1).saturating_sub(began.max(tap.last_step.0));
            let wall_ns = time.saturating_sub(began) - excused;
            for (&(_, account), (Entry { start, own }, (_, now))) in
                tap.devices.iter().zip(&mut ends)
            {
                let mut all = Reading::default();
                all.add(&start, now);
                shares.push((account, own.alone.0));
                sum.add(&Amount {
                    total: all.alone.0,
                    own: if tap.is_gauge { own.alone + own.shared } else { own.alone }.0,
                    shared: all.shared.0,
                    ns: all.ns,
                    own_ns: own.ns,
                    shared_ns: all.shared_ns,
                    ..Amount::default()
                });
                sum.missed_ns = sum.missed_ns.max(wall_ns.saturating_sub(all.ns));
            }
            if let count @ 2.. = tap.devices.len() as u64 {
                for ns in [&mut sum.ns, &mut sum.own_ns, &mut sum.shared_ns] {
                    *ns = ns.div_ceil(count);
                }
                for amount in [&mut sum.total, &mut sum.own, &mut sum.shared] {
                    *amount /= if tap.is_mean { count.into() } else { 1 };
                }
            }
            counted.push((tap.column, Ok(sum)));
        }
        drop(ends);
        if !self.is_busy() {
            self.last.iter().for_each(|&(meter, _)| meters[meter].busy -= 1);
        }
    }

    /// Drops the ranges that never end. What was sampled during them goes to no row.
    pub(super) fn abandon(&mut self, time: u64, meters: &mut [Meter]) {
        while self.is_busy() {
            self.end((0, time), meters, &mut Vec::new(), &mut Vec::new());
        }
    }
}
