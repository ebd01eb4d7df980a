//! A span's share of each sampled counter, by the report's rules as far as one process can follow them.

use crate::layer::Tally;
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use rangemark_abi::table::Sample;

/// In the low half, how many threads are in a span. In the high half, how often one such thread has joined another.
static BUSY: AtomicU64 = AtomicU64::new(0);
std::thread_local!(static DEPTH: core::cell::Cell<u32> = const { core::cell::Cell::new(0) });

/// Counts this thread as busy, for as long as it exists.
pub(super) struct Busy {
    joins: u64,
    had_company: bool,
}

impl Busy {
    pub(super) fn new() -> Self {
        if DEPTH.replace(DEPTH.get() + 1) == 0 && BUSY.fetch_add(1, SeqCst) as u32 > 0 {
            BUSY.fetch_add(1 << 32, SeqCst);
        }
        let word = BUSY.load(SeqCst);
        Self { joins: word >> 32, had_company: word as u32 > 1 }
    }

    pub(super) fn was_shared(&self) -> bool {
        self.had_company || BUSY.load(SeqCst) >> 32 != self.joins
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get().saturating_sub(1)) == 1 {
            BUSY.fetch_sub(1, SeqCst);
        }
    }
}

impl Tally {
    /// Adds one entry. The count grows evenly between `samples`, which are of one series and in order,
    /// and after the last for one more period.
    pub(super) fn add(&mut self, samples: &[&Sample], [from, until]: [u64; 2]) {
        self.entered_ns += until.saturating_sub(from);
        for (place, pair) in samples.windows(2).enumerate() {
            let (before, after) = (pair[0], pair[1]);
            let reach = after.ns + if place + 2 == samples.len() { after.period_ns } else { 0 };
            let ns = reach.min(until).saturating_sub(before.ns.max(from));
            let per_ns = match after.value - before.value {
                _ if after.wraps_at < 0.0 => before.value.midpoint(after.value),
                step if step < 0.0 && after.wraps_at == 0.0 => continue,
                step => {
                    let step = if step < 0.0 { step + after.wraps_at } else { step };
                    step / after.ns.saturating_sub(before.ns).max(1) as f64
                }
            };
            self.sum += per_ns * ns as f64;
            self.covered_ns += ns;
        }
    }
}

#[test]
fn a_share_is_interpolated_at_both_edges_and_across_a_wrap() {
    let none = rangemark_abi::field::Text::NONE;
    let sample = |(ns, value)| Sample {
        counter: none,
        device: none,
        ns,
        value,
        wraps_at: 1000.0,
        period_ns: 10,
    };
    let samples = [(0, 900.0), (10, 950.0), (20, 50.0), (30, 250.0)].map(sample);
    let mut tally = Tally::default();
    tally.add(&samples.each_ref(), [4, 35]);
    assert_eq!(
        (tally.sum, tally.covered_ns, tally.entered_ns),
        (30.0 + 100.0 + 200.0 + 100.0, 31, 31)
    );
}
