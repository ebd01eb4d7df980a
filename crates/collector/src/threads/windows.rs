//! The table's functions for [windows](crate::window). They take locks, so none runs within a marker.

use super::entry_points::is_in_marker;
use super::{lifecycle, thread};
use crate::outputs::Outputs;
use crate::{lease, reentrancy, window};
use rangemark_abi::switch::Switch;
use rangemark_abi::window::{BUSY, Invitation, Refusal, Window};
use rangemark_sys::boundary::guarded;
use rangemark_sys::signals::Deferred;
use rangemark_sys::stack;

/// None if this thread may not take the collector's locks now.
fn apart<R>(work: impl FnOnce() -> R) -> Option<R> {
    let mut result = None;
    if !is_in_marker() {
        guarded(|| {
            let work = || lifecycle::settle_after_raw_fork().map(|()| work());
            // A handler that jumped out would leave the thread without markers for good.
            Deferred::around(|| reentrancy::ignoring_markers(|| result = guarded(work)));
            // So that this thread at least holds nothing of a window that has ended.
            thread::with_any(|thread| result.as_ref().map(|_| thread.leave_earlier_era()))
        });
    }
    result
}

pub(super) extern "C" fn lend(switch: &Switch) -> u8 {
    window::still_lent(switch).or_else(|| apart(|| window::lend(switch))).unwrap_or(0)
}

pub(super) extern "C" fn open(asked: &Window<'_>, refusal: &mut Refusal) -> u32 {
    let open = || {
        let hub = lifecycle::hub().ok_or(libc::ENOMEM)?;
        window::open(asked, Outputs::find(lifecycle::install), hub)
    };
    let opened = apart(|| stack::roomy(open)).unwrap_or(Err(BUSY));
    opened.map_err(|why| *refusal = why).unwrap_or(0)
}

pub(super) extern "C" fn close(run: u32) {
    apart(|| window::close(run));
}

pub(super) extern "C" fn invite(invitation: &mut Invitation) -> bool {
    lease::invitation().map(|open| *invitation = open).is_some()
}
