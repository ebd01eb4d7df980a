//! The latest samples, for `tracing` layers: a ring with one writer, read without a lock.

use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU64, Ordering::SeqCst};
use rangemark_abi::{field::Text, table::Sample};

const CAPACITY: usize = 1 << 16;

/// One counter of one device.
pub(super) struct Series {
    pub(super) counter: &'static str,
    pub(super) device: String,
    pub(super) is_gauge: bool,
    pub(super) wraps_at: u64,
    pub(super) period_ns: u64,
}

struct Entry {
    series: AtomicPtr<Series>,
    ns: AtomicU64,
    value: AtomicU64,
}

/// All-zero, so it takes no memory until there are samples.
static RING: [Entry; CAPACITY] = [const {
    Entry {
        series: AtomicPtr::new(ptr::null_mut()),
        ns: AtomicU64::new(0),
        value: AtomicU64::new(0),
    }
}; CAPACITY];
static COUNT: AtomicU64 = AtomicU64::new(0);

pub(super) fn add(series: &'static Series, ns: u64, value: u64) {
    let count = COUNT.load(SeqCst);
    let entry = &RING[count as usize % CAPACITY];
    entry.series.store(ptr::from_ref(series).cast_mut(), SeqCst);
    entry.ns.store(ns, SeqCst);
    entry.value.store(value, SeqCst);
    COUNT.store(count + 1, SeqCst);
}

/// The number of the oldest sample that is kept, and of the next to be taken.
pub(crate) fn kept() -> [u64; 2] {
    let count = COUNT.load(SeqCst);
    // The entry before the oldest is the one that is written next.
    [count.saturating_sub(CAPACITY as u64 - 1), count]
}

pub(crate) fn get(number: u64) -> Option<Sample> {
    let entry = &RING[number as usize % CAPACITY];
    (number < kept()[1]).then_some(())?;
    // SAFETY: `add` stores only series that are never freed.
    let series = unsafe { entry.series.load(SeqCst).as_ref() }?;
    let (ns, bits) = (entry.ns.load(SeqCst), entry.value.load(SeqCst));
    (number >= kept()[0]).then(|| Sample {
        counter: Text::new(series.counter.as_bytes()),
        device: Text::new(series.device.as_bytes()),
        ns,
        value: if series.is_gauge { f64::from_bits(bits) } else { bits as f64 },
        wraps_at: if series.is_gauge { -1.0 } else { series.wraps_at as f64 },
        period_ns: series.period_ns,
    })
}
