//! A thread-local pointer that leads to a thread's state, and says when that is in use.
//!
//! It has no destructor, so markers work in other destructors.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

/// Null says that the thread has no state yet.
pub struct StatePointer<T>(pub Cell<*mut T>);

impl<T> StatePointer<T> {
    /// Stands in the pointer's place while a marker runs.
    pub const BUSY: *mut T = ptr::without_provenance_mut(1);

    pub const fn null() -> Self {
        Self(Cell::new(ptr::null_mut()))
    }
}

/// Gives `work` sole use of this thread's state, which may be null, and stores the state that it
/// gives back. None if the call has interrupted another on this thread.
#[inline(always)]
pub fn exclusively<T, R>(
    key: &'static std::thread::LocalKey<StatePointer<T>>,
    work: impl FnOnce(*mut T) -> (*mut T, R),
) -> Option<R> {
    // SAFETY: the pointer has no destructor, so it lives as long as this thread. Taking its address
    // apart from the work lets the access be inlined.
    let current = unsafe { &(*key.with(ptr::from_ref)).0 };
    let state = current.replace(StatePointer::BUSY);
    if state == StatePointer::BUSY {
        return None;
    }
    // The fences order this against a signal handler on the same thread.
    compiler_fence(SeqCst);
    let (state, result) = work(state);
    compiler_fence(SeqCst);
    current.set(state);
    Some(result)
}
