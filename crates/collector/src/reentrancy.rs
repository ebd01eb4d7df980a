//! The pointer to this thread's state in the collector, and dropping its markers for a while.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};
use rangemark_sys::reentrancy::{self, StatePointer};

const BUSY: *mut () = StatePointer::BUSY;

rangemark_sys::state_pointer!(fn current() -> ());

std::thread_local! {
    /// What the pointer held before `suspend`.
    static SUSPENDED: Cell<*mut ()> = const { Cell::new(ptr::null_mut()) };
}

/// Drops this thread's markers until [`resume`].
pub(crate) fn suspend() {
    SUSPENDED.set(replace(BUSY));
}

/// Whether [`suspend`] came in the middle of a marker.
pub(crate) fn was_in_marker() -> bool {
    StatePointer::is_busy(SUSPENDED.get())
}

pub(crate) fn resume() {
    replace(SUSPENDED.get());
}

/// Runs `work`, which may take our locks, with this thread's markers dropped.
pub(crate) fn ignoring_markers(work: impl FnOnce()) {
    let state = replace(BUSY);
    compiler_fence(SeqCst);
    work();
    compiler_fence(SeqCst);
    replace(state);
}

/// See [`StatePointer::drop_if_abandoned`].
#[cold]
pub(crate) fn drop_if_abandoned(here: usize) {
    current().drop_if_abandoned(here);
}

fn replace(state: *mut ()) -> *mut () {
    current().0.replace(state)
}

/// [`reentrancy::exclusively`], for a state whose type is declared in a later module.
#[inline(always)]
pub(crate) fn exclusively<T, R>(work: impl FnOnce(*mut T) -> (*mut T, R)) -> Option<R> {
    reentrancy::exclusively(
        current(),
        #[inline(always)]
        |state| {
            let (state, result) = work(state.cast());
            (state.cast(), result)
        },
    )
}
