//! The table's functions for [windows](crate::window). They take locks, so none runs within a marker.

use super::entry_points::is_in_marker;
use super::{lifecycle, thread};
use crate::lease::CONTROL;
use crate::outputs::Outputs;
use crate::{reentrancy, window};
use core::sync::atomic::Ordering::Relaxed;
use rangemark_abi::field::Text;
use rangemark_abi::switch;
use rangemark_abi::window::{BUSY, Control, Refusal, Window};
use rangemark_sys::boundary::guarded;
use rangemark_sys::stack;

/// None if this thread may not take the collector's locks now.
fn apart<R>(work: impl FnOnce() -> R) -> Option<R> {
    let mut result = None;
    if !is_in_marker() {
        guarded(|| {
            let work = || lifecycle::settle_after_raw_fork().map(|()| work());
            reentrancy::ignoring_markers(|| {
                result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).ok().flatten()
            });
        });
        // So that this thread at least holds nothing of a window that has ended.
        guarded(|| {
            thread::with_any(|thread| {
                let _ = result.as_ref()?;
                thread.leave_earlier_era();
                Some(())
            })
        });
    }
    result
}

pub(super) extern "C" fn mark() -> u64 {
    CONTROL.mark.load(Relaxed) as u64
}

pub(super) extern "C" fn asked_of(domain: Text<'_>) -> u64 {
    match () {
        () if !window::has_ever_opened() => 0,
        () if is_in_marker() => switch::UNKNOWN,
        () => apart(|| window::asked_of(domain.get().unwrap_or_default())).unwrap_or(0),
    }
}

pub(super) extern "C" fn open(
    asked: &Window<'_>,
    refusal: &mut Refusal,
) -> Option<&'static Control> {
    let opened = apart(|| stack::roomy(|| window::open(asked, Outputs::find(lifecycle::install))));
    opened.unwrap_or(Err(BUSY)).map_err(|why| *refusal = why).ok()
}

pub(super) extern "C" fn close(mark: u64) {
    apart(|| window::close(mark));
}
