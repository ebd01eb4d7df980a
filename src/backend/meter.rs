//! One thread's counters, as the host would have seen them without us.
//!
//! The values stand still while the collector works: whatever accrues between [`Meter::read`] and
//! [`Meter::discount`] is left out, and so is the least that a read itself costs.

use super::Counter;
use super::cpu::{self, Failure};
use crate::format::MAX_COUNTERS;

type Values = [u64; MAX_COUNTERS];

pub(crate) struct Meter {
    count: usize,
    reader: cpu::Reader,
    /// What the backend gave last.
    raw: Values,
    /// The least that each counter advances from one read to the next.
    cost: Values,
    /// What the host has counted since this thread's first marker.
    values: Values,
    /// The part of `values` that `advances` has handed out.
    handed_out: Values,
    /// One bit for each failure that `new_failure` has handed out.
    known_failures: u32,
}

impl Meter {
    const CALIBRATION_READS: usize = 16;

    pub(crate) fn open(counters: &[Counter]) -> Self {
        let zeros = [0; MAX_COUNTERS];
        let mut meter = Self {
            count: counters.len(),
            reader: cpu::Reader::open(counters.iter().map(|counter| counter.source)),
            raw: zeros,
            cost: [u64::MAX; MAX_COUNTERS],
            values: zeros,
            handed_out: zeros,
            known_failures: 0,
        };
        meter.discount();
        for _ in 0..Self::CALIBRATION_READS {
            let before = meter.raw;
            meter.discount();
            for ((cost, now), before) in meter.cost.iter_mut().zip(meter.raw).zip(before) {
                *cost = now.saturating_sub(before).min(*cost);
            }
        }
        meter
    }

    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.count == 0
    }

    /// Charges the host with what has accrued since the last read.
    pub(crate) fn read(&mut self) {
        self.reader.read(|index, now| {
            let accrued = now.saturating_sub(core::mem::replace(&mut self.raw[index], now));
            self.values[index] += accrued.saturating_sub(self.cost[index]);
        });
    }

    /// Forgets what has accrued since the last read.
    pub(crate) fn discount(&mut self) {
        self.reader.read(|index, now| self.raw[index] = now);
    }

    /// Each counter at the last read, if it still counts.
    pub(crate) fn values(&self) -> impl Iterator<Item = Option<u64>> {
        let values = self.values[..self.count].iter().zip(&self.reader.failures);
        values.map(|(&value, failure)| failure.is_none().then_some(value))
    }

    /// How far each counter has advanced since the last call.
    pub(crate) fn advances(&mut self) -> impl Iterator<Item = u64> {
        let pairs = self.values[..self.count].iter().zip(&mut self.handed_out);
        pairs.map(|(&value, handed_out)| value - core::mem::replace(handed_out, value))
    }

    /// A counter that has stopped counting, once.
    pub(crate) fn new_failure(&mut self) -> Option<(usize, Failure)> {
        let mut failures = self.reader.failures[..self.count].iter().enumerate();
        let (index, failure) = failures.find_map(|(index, failure)| {
            Some((index, failure.filter(|_| self.known_failures & (1 << index) == 0)?))
        })?;
        self.known_failures |= 1 << index;
        Some((index, failure))
    }
}
