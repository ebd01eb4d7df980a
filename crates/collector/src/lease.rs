//! The mark of the open window, which `rangemark attach` has to keep renewing.

use core::sync::atomic::{AtomicUsize, Ordering::*};
use rangemark_abi::window::Control;

pub(crate) static CONTROL: Control =
    Control { mark: AtomicUsize::new(0), until: AtomicUsize::new(0) };

/// Ends a window whose command has gone. Each switch sees that at its next marker.
pub(crate) fn check() {
    let (mark, until) = (CONTROL.mark.load(Acquire), CONTROL.until.load(Relaxed));
    if mark != 0 && until != 0 && rangemark_sys::time::is_past(until) {
        let _ = CONTROL.mark.compare_exchange(mark, 0, SeqCst, Relaxed);
    }
}
