//! Noticing that `rangemark attach` has written a request into a slot, and handing it on.

use super::protocol::publish;
use super::slot::{self, Loaded};
use super::{fallback, join};
use core::cell::Cell;
use core::ffi::CStr;
use core::ptr;
use core::sync::atomic::Ordering::*;
use rangemark_abi::table::Table;
use rangemark_abi::window::{self, Request, state};
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::library::{self, Library};
use rangemark_sys::lock::Uncancellable;
use rangemark_sys::signals::Deferred;
use rangemark_sys::{host, stack, time};

fn is_waiting(request: &Request) -> bool {
    request.state.load(Acquire) == state::ASKED
        && request.pid.load(Relaxed) == std::process::id() as usize
        && !time::is_past(request.until.load(Relaxed))
        && !host::is_privileged()
}

/// Sees to a request if there is one. Gives the collector's table, or one that does nothing.
pub(super) fn look_around() -> &'static Table {
    std::thread_local!(static IS_LOOKING: Cell<bool> = const { Cell::new(false) });
    let _errno = ErrnoLocation::here().keep();
    let mut is_asked = false;
    slot::for_each_request(|request, _| is_asked |= is_waiting(request));
    // The loader calls the allocator, which may have markers.
    if is_asked && !(join::table_so_far().is_in_marker)() && !IS_LOOKING.get() {
        let _guest = (Uncancellable::new(), Deferred::new());
        IS_LOOKING.set(true);
        stack::roomy(take);
        IS_LOOKING.set(false);
    }
    publish(&Loaded, ptr::null_mut());
    join::table_if_any()
}

fn take() {
    let mut text = None;
    // Nothing can be loaded there. The command asks again.
    if !library::is_in_dlclose() {
        slot::for_each_request(|request, _| {
            let take =
                || request.state.compare_exchange(state::ASKED, state::TAKEN, SeqCst, SeqCst);
            if text.is_none() && is_waiting(request) && take().is_ok() {
                // SAFETY: the command writes no request that has been taken.
                text = Some(unsafe { *request.text.get() });
            }
        });
    }
    let Some(path) = text.as_ref().and_then(|text| CStr::from_bytes_until_nul(text).ok()) else {
        return;
    };
    let library = (!path.is_empty()).then(|| Library::open(path.to_bytes()).ok()).flatten();
    // SAFETY: that is the function's type.
    let attend = library
        .and_then(|library| unsafe { library.function::<extern "C" fn()>(c"rangemark_attend") });
    match attend.or(fallback::ATTEND) {
        Some(attend) => attend(),
        None => answer(state::REFUSED, window::NO_LIBRARY as usize),
    }
}

/// Of the request that has been taken.
pub(super) fn answer(state: usize, answer: usize) {
    slot::for_each_request(|request, _| {
        if request.state.load(Acquire) == state::TAKEN {
            request.answer.store(answer, Relaxed);
            request.state.store(state, Release);
        }
    });
}
