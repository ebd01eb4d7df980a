//! A thread-local pointer that leads to a thread's state, and says when that is in use.
//!
//! It has no destructor, so markers work in other destructors.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{AtomicUsize, Ordering::*, compiler_fence};

/// Null says that the thread has no state yet. A state's address is even.
pub struct StatePointer<T>(pub Cell<*mut T>);

impl<T> StatePointer<T> {
    /// While a marker runs, its stack pointer plus 1 stands in the pointer's place. This value
    /// stands there for work that is never taken to be abandoned.
    pub const BUSY: *mut T = ptr::without_provenance_mut(usize::MAX);

    #[inline(always)]
    pub fn is_busy(state: *mut T) -> bool {
        state.addr() & 1 != 0
    }

    /// Gives up the state if a signal handler has jumped out of the marker that was using it, which
    /// may have left it half changed. `here` is the stack pointer of a marker that found it busy.
    ///
    /// A marker within another is further down the same stack, or on an alternate one.
    #[cold]
    pub fn drop_if_abandoned(&self, here: usize) {
        /// Markers at one depth of the host's differ by less.
        const SLACK: usize = 512;
        /// Each state that is given up stays in memory.
        static LEFT: AtomicUsize = AtomicUsize::new(256);
        let there = self.0.get().addr();
        let is_abandoned = there != Self::BUSY.addr() && here.saturating_add(SLACK) >= there;
        if is_abandoned
            && !crate::signals::is_on_alternate_stack()
            && LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
        {
            self.0.set(ptr::null_mut());
        }
    }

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
    let state = current.get();
    if StatePointer::is_busy(state) {
        return None;
    }
    current.set(ptr::without_provenance_mut(crate::stack::pointer() | 1));
    // The fences order this against a signal handler on the same thread.
    compiler_fence(SeqCst);
    let (state, result) = work(state);
    compiler_fence(SeqCst);
    current.set(state);
    Some(result)
}
