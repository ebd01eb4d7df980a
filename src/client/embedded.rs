//! With the feature `std`, a process that has no `librangemark.so` gets this copy's own collector.
//!
//! So no marker is ever forwarded, and the counterparts of `forwarding`'s functions are empty here.

use core::sync::atomic::Ordering::SeqCst;
use rangemark_abi::site::Site;
use rangemark_abi::table::{Action, Event, Table};
use rangemark_abi::window::{NO_LIBRARY, Request};
use rangemark_sys::boundary::guarded;

pub(super) const ATTEND: *const () = attend as *const ();

/// The body of the thread that a marker has started for `rangemark attach`.
pub extern "C" fn attend(request: &Request) -> usize {
    let attend = || {
        let table = super::join::collector()?;
        (table.prepare)(super::slot::hub(), true);
        rangemark_collector::attend(request, table);
        Some(())
    };
    if guarded(attend).is_none() {
        request.loading.store(0, SeqCst);
        request.answer.store(i64::from(NO_LIBRARY) as u64, SeqCst);
    }
    0
}

pub(super) fn collector() -> Option<*const Table> {
    let table = &raw const rangemark_collector::TABLE;
    rangemark_sys::library::pin(table.cast());
    Some(table)
}

pub(super) fn has_looked() -> bool {
    false
}

pub(super) fn start(_: &[u8]) {}

pub(super) fn begin_known(_: &Site<'_>) -> Option<u64> {
    None
}

pub(super) fn deliver(_: Action, _: &Event<'_>) -> u64 {
    0
}

pub(super) fn end(_: u64) -> bool {
    false
}

pub(super) unsafe fn stop(_: u64) -> Option<()> {
    None
}

pub(super) unsafe fn resume(_: u64) -> Option<u64> {
    None
}
