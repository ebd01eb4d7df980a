//! From the id that roctx gave a started range to the collector's handle, with no lock.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};

/// roctx counts its ids up, so this many ranges can be open at once.
const PLACES: usize = 1 << 16;
const PROBES: usize = 1 << 10;

/// An id plus 1, or 0 while the place is free; and its handle.
static OPEN: [[AtomicU64; 2]; PLACES] = [const { [const { AtomicU64::new(0) }; 2] }; PLACES];
static HAS_DROPPED: AtomicBool = AtomicBool::new(false);

fn places(id: u64) -> impl Iterator<Item = &'static [AtomicU64; 2]> {
    // The step is odd and long, so that a run of open ids does not fill all the probes.
    (0..PROBES).map(move |probe| &OPEN[(id as usize).wrapping_add(probe * 40_503) % PLACES])
}

/// Keeps the handle that `start` gives. With no room, it counts a dropped marker instead.
pub(crate) fn keep(id: u64, start: impl FnOnce() -> u64) {
    let claim = |key: &AtomicU64| key.compare_exchange(0, id.wrapping_add(1), Acquire, Relaxed);
    match places(id).find(|[key, _]| key.load(Relaxed) == 0 && claim(key).is_ok()) {
        Some([_, handle]) => handle.store(start(), Release),
        None => {
            HAS_DROPPED.store(true, Relaxed);
            crate::domain::count_dropped();
        }
    }
}

/// The handle to stop. For an id that never started it is a handle that the collector counts as stray.
pub(crate) fn take(id: u64) -> u64 {
    const STRAY: u64 = 2;
    match places(id).find(|[key, _]| key.load(Acquire) == id.wrapping_add(1)) {
        Some([key, handle]) => {
            let handle = handle.swap(0, Acquire);
            key.store(0, Release);
            handle
        }
        None if HAS_DROPPED.load(Relaxed) => 0,
        None => STRAY,
    }
}
