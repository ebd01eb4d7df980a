//! Calls in which a thread exchanges data with other ranks. They open no frame, and are recorded as they end.

use super::edges::try_fast;
use super::ranges::dropped;
use super::thread::{self, Thread};
use crate::names::{self, Entry};
use core::sync::atomic::Ordering::Release;
use rangemark_abi::site::Site;

/// The first call opens the recording, so that the recording starts before it.
pub(super) extern "C" fn now() -> u64 {
    let now = |thread: &mut Thread| thread.stream.clock.now();
    thread::with_ready(|thread| Some(now(thread))).unwrap_or_else(|| thread::with(now))
}

#[cold]
fn register(site: &Site<'_>) -> Option<&'static Entry> {
    let name = names::text(site.name.bytes())?;
    site.known.store(core::ptr::from_ref(name).cast_mut().cast(), Release);
    Some(name)
}

pub(super) extern "C" fn exchange(site: &Site<'_>, start: u64, bytes: u64, ranks: u32) {
    try_fast(
        #[inline(always)]
        |thread| {
            let name = super::sites::known(site).filter(|_| start != 0)?;
            Some((0, thread.fast_exchange(name, start, [bytes, ranks.into()])?))
        },
        || in_full(site, start, bytes, ranks),
    );
}

#[inline(never)]
fn in_full(site: &Site<'_>, start: u64, bytes: u64, ranks: u32) -> u64 {
    thread::with(
        #[inline(always)]
        |thread| {
            if !thread.stream.is_open() || thread.is_paused || start == 0 {
                return 0;
            }
            let end = thread.stream.clock.now();
            let Some(name) = super::sites::known(site).or_else(|| register(site)) else {
                return dropped();
            };
            let (ticks, size) = (end.saturating_sub(start), [bytes, ranks.into()]);
            if thread.aggregator.is_on {
                thread.aggregate_exchange(name, [end, ticks], size);
            } else {
                thread.stream.exchange(end, [name.id, ticks], size);
            }
            0
        },
    )
}
