//! A span's counter deltas and samples, put where other layers can read them.

use super::shares::Busy;
use crate::client::join::published;
use crate::layer::{LEAST_PERIODS, MAX_SAMPLES, Tally};
use crate::{Sample, SpanCounters};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::time::Duration;
use rangemark_abi::field::Text;
use rangemark_abi::table::Sample as Given;
use rangemark_format::MAX_COUNTERS;
use rangemark_sys::time;
use std::boxed::Box;
use std::vec::Vec;
use tracing_subscriber::registry::ExtensionsMut;

struct Edge {
    values: [Option<u64>; MAX_COUNTERS],
    /// The numbers of the oldest sample that is kept, and of the next.
    samples: [u64; 2],
    /// If counters are sampled: the time on the samples' clock.
    sampling: Option<(u64, Busy)>,
}

impl Edge {
    /// None if there are no counters.
    fn last() -> Option<Box<Self>> {
        let table = published()?;
        let (mut values, mut samples) = ([0; MAX_COUNTERS], [0; 2]);
        let sampling = (table.samples_kept)(&mut samples)
            .then(|| (time::read(libc::CLOCK_MONOTONIC).unwrap_or(0), Busy::new()));
        if sampling.is_none() {
            (table.counter_name)(0).get()?;
        }
        // SAFETY: the array has the capacity given.
        let counting = unsafe { (table.counters)(values.as_mut_ptr(), MAX_COUNTERS) };
        let values =
            core::array::from_fn(|index| (counting >> index & 1 != 0).then_some(values[index]));
        Some(Box::new(Self { values, samples, sampling }))
    }
}

fn name(text: Text<'static>) -> Option<&'static str> {
    text.get().map(|bytes| str::from_utf8(bytes).unwrap_or_default())
}

fn given(number: u64) -> Option<Given> {
    let (counter, device) = (Text::NONE, Text::NONE);
    let mut given = Given { counter, device, ns: 0, value: 0.0, wraps_at: 0.0, period_ns: 0 };
    (published()?.sample)(number, &mut given).then_some(given)
}

fn sample(given: &Given) -> Option<Sample> {
    let (counter, device) = (name(given.counter)?, name(given.device)?);
    Some(Sample { counter, device, time: Duration::from_nanos(given.ns), value: given.value })
}

fn series(given: &Given) -> [&'static str; 2] {
    [given.counter, given.device].map(|text| name(text).unwrap_or_default())
}

/// Adds an entry to each series' share. `first` is the number of the first sample within the entry.
fn add_shares(counters: &mut SpanCounters, first: u64, entry: [u64; 2]) -> Option<()> {
    let (table, mut kept) = (published()?, [0; 2]);
    (table.samples_kept)(&mut kept);
    // Compared with a long entry, an extra sample at the entry's end costs nothing.
    if entry[1] - entry[0] >= LEAST_PERIODS * given(kept[1].checked_sub(1)?)?.period_ns {
        (table.take_samples)();
        (table.samples_kept)(&mut kept);
    }
    let mut samples = Vec::<Given>::new();
    for earlier in (kept[0]..first).rev().map_while(given) {
        if samples.iter().filter(|it| series(it) == series(&earlier)).count() == 2 {
            break;
        }
        samples.push(earlier);
    }
    samples.reverse();
    samples.extend((first.max(kept[0])..kept[1]).filter_map(given));
    let mut samples = Vec::from_iter(&samples);
    samples.sort_by_key(|it| series(it));
    for one in samples.chunk_by(|a, b| series(a) == series(b)) {
        let (series, period_ns, is_gauge) =
            (series(one[0]), one[0].period_ns, one[0].wraps_at < 0.0);
        if counters.tallies.iter().all(|tally| tally.series != series) {
            counters.tallies.push(Tally { series, period_ns, is_gauge, ..Tally::default() });
        }
        counters.tallies.iter_mut().find(|tally| tally.series == series)?.add(one, entry);
    }
    Some(())
}

/// The counters at the edge that this thread has just passed, if there are any.
pub(super) struct Reading(Option<Box<Edge>>);

impl Reading {
    pub(super) const NONE: Self = Self(None);

    /// Only after a range has begun, since by then it is settled whether there are counters.
    #[inline(always)]
    pub(super) fn take() -> Self {
        static HAS_NO_COUNTERS: AtomicBool = AtomicBool::new(false);
        if HAS_NO_COUNTERS.load(Relaxed) {
            return Self::NONE;
        }
        let edge = Edge::last();
        if edge.is_none() {
            HAS_NO_COUNTERS.store(true, Relaxed);
        }
        Self(edge)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Adds what was counted and sampled from this reading to the edge just passed.
    pub(super) fn add_to(self, mut extensions: ExtensionsMut<'_>) {
        let (Some(before), Some(after)) = (self.0, Edge::last()) else { return };
        let _untrapped = rangemark_sys::float::Untrapped::new();
        if extensions.get_mut::<SpanCounters>().is_none() {
            let names =
                (0..MAX_COUNTERS).map_while(|index| name((published()?.counter_name)(index)));
            let advances = names.map(|name| (name, Some(0))).collect();
            extensions.insert(SpanCounters { advances, ..SpanCounters::default() });
        }
        let Some(counters) = extensions.get_mut::<SpanCounters>() else { return };
        let edges = before.values.into_iter().zip(after.values);
        for ((_, sum), (before, after)) in counters.advances.iter_mut().zip(edges) {
            *sum = (|| Some((*sum)? + after?.checked_sub(before?)?))();
        }

        if let Some(((from, busy), (until, _))) = before.sampling.as_ref().zip(after.sampling) {
            counters.is_shared |= busy.was_shared();
            add_shares(counters, before.samples[1], [*from, until.max(*from)]);
        }
        let ([_, first], [oldest, end], had) =
            (before.samples, after.samples, counters.samples.len());
        counters.samples.extend((first.max(oldest)..end).filter_map(|it| sample(&given(it)?)));
        counters.missed_samples += end - first - (counters.samples.len() - had) as u64;
        // Waiting until there are twice `MAX_SAMPLES` keeps the cost of a sample constant.
        if counters.samples.len() > 2 * MAX_SAMPLES {
            let surplus = counters.samples.drain(..counters.samples.len() - MAX_SAMPLES);
            counters.missed_samples += surplus.len() as u64;
        }
    }
}
