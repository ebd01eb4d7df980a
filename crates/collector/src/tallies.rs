//! Counts of what could not be recorded as it was given. They stand in the file's header once there is one.

use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU64, Ordering::*};
use rangemark_format::tally;
use rangemark_sys::text;

pub(crate) type Tallies = [AtomicU64; tally::COUNT];

/// Takes the counts while there is no file.
static STAND_IN: Tallies = [const { AtomicU64::new(0) }; tally::COUNT];
static CURRENT: AtomicPtr<Tallies> = AtomicPtr::new(ptr::from_ref(&STAND_IN).cast_mut());

/// Sends later counts to `tallies`, with the counts so far.
pub(crate) fn publish(tallies: &'static Tallies) {
    CURRENT.store(ptr::from_ref(tallies).cast_mut(), Release);
    for (theirs, early) in tallies.iter().zip(&STAND_IN) {
        theirs.fetch_add(early.swap(0, Relaxed), Relaxed);
    }
}

/// Before a window: what was counted since the last window does not belong in the new one.
pub(crate) fn forget_early() {
    STAND_IN.iter().for_each(|early| early.store(0, Relaxed));
}

/// Sends later counts to the stand-in, when the published tallies are the parent process's, or those of a window that has ended.
pub(crate) fn withdraw() {
    CURRENT.store(ptr::from_ref(&STAND_IN).cast_mut(), Release);
}

/// Adds one to a tally. Async-signal-safe.
#[cold]
pub(crate) fn count(tally: usize) {
    add(tally, 1);
}

pub(crate) fn add(tally: usize, count: u64) {
    // SAFETY: the pointer is always to tallies that live as long as the process.
    let tallies = unsafe { &*CURRENT.load(Acquire) };
    tallies[tally % tally::COUNT].fetch_add(count, Relaxed);
}

/// Truncates `text` at `limit`, and counts it if that loses anything.
#[inline]
pub(crate) fn truncated(text: &[u8], limit: usize) -> &[u8] {
    if text.len() <= limit {
        return text;
    }
    count(tally::TRUNCATED);
    text::truncate(text, limit)
}
