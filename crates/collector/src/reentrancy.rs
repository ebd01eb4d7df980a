//! The one thread-local pointer that leads to a thread's state, and says when that is in use.
//!
//! It has no destructor, so markers work in other destructors; a pthread key cleans up.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

/// Stands in the pointer's place while a marker runs. Null says that the thread has no state yet.
const BUSY: *mut () = ptr::without_provenance_mut(1);

std::thread_local! {
    static CURRENT: Cell<*mut ()> = const { Cell::new(ptr::null_mut()) };
    /// What `CURRENT` held before `suspend`.
    static SUSPENDED: Cell<*mut ()> = const { Cell::new(ptr::null_mut()) };
}

/// Drops this thread's markers until [`resume`].
pub(crate) fn suspend() {
    SUSPENDED.set(CURRENT.replace(BUSY));
}

/// Whether [`suspend`] came in the middle of a marker.
pub(crate) fn was_in_marker() -> bool {
    SUSPENDED.get() == BUSY
}

pub(crate) fn resume() {
    CURRENT.set(SUSPENDED.get());
}

/// Runs `work`, which may take our locks, with this thread's markers dropped.
pub(crate) fn ignoring_markers(work: impl FnOnce()) {
    let state = CURRENT.replace(BUSY);
    compiler_fence(SeqCst);
    work();
    compiler_fence(SeqCst);
    CURRENT.set(state);
}

/// Gives `work` sole use of this thread's state, which may be null, and stores the state that it
/// gives back. None if the call has interrupted another on this thread.
#[inline(always)]
pub(crate) fn exclusively<T, R>(work: impl FnOnce(*mut T) -> (*mut T, R)) -> Option<R> {
    // SAFETY: the pointer has no destructor, so it lives as long as this thread. Taking its address
    // apart from the work lets the access be inlined.
    let current = unsafe { &*CURRENT.with(ptr::from_ref) };
    let state = current.replace(BUSY);
    if state == BUSY {
        return None;
    }
    // The fences order this against a signal handler on the same thread.
    compiler_fence(SeqCst);
    let (state, result) = work(state.cast());
    compiler_fence(SeqCst);
    current.set(state.cast());
    Some(result)
}
