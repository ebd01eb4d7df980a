//! What happens when a thread exits, the process forks, or the process exits.

use super::slots;
use super::thread::{self, Thread};
use crate::recorder;
use crate::{names, reentrancy};
use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::{AtomicU32, Ordering::*};
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::lock::RawLock;
use rangemark_sys::thread_exit::ThreadExit;

static THREAD_EXIT: ThreadExit = ThreadExit::new(on_thread_exit);
static FORKS: AtomicU32 = AtomicU32::new(0);

/// Tells this process from its ancestors.
pub(super) fn forks() -> u32 {
    FORKS.load(Relaxed)
}

/// Registers the handlers, once. Their code was pinned before its table was published.
pub(super) fn install() {
    if THREAD_EXIT.install() {
        // SAFETY: the handlers stay loaded.
        unsafe {
            libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child));
            libc::atexit(on_exit);
        }
    }
}

/// Has `thread` retired when the calling thread exits.
pub(super) fn watch(thread: *mut Thread) {
    THREAD_EXIT.watch(thread.cast());
}

extern "C" fn on_thread_exit(_: *mut c_void) {
    thread::while_busy(|state| {
        // SAFETY: the state is this thread's, is never freed, and nothing else reaches it meanwhile.
        let Some(thread) = (unsafe { state.as_mut::<'static>() }) else { return (state, ()) };
        // Another key's destructor may still end the open ranges.
        if !thread.stack.open().is_empty() && thread.reprieves < 2 {
            thread.reprieves += 1;
            watch(state);
            return (state, ());
        }
        thread.retire();
        (ptr::null_mut(), ())
    });
}

extern "C" fn on_exit() {
    let _errno = ErrnoLocation::here().keep();
    thread::while_busy(|state| {
        let _ = std::panic::catch_unwind(crate::devices::finish);
        recorder::note_exit();
        // SAFETY: the state is this thread's, and nothing else reaches it meanwhile.
        if let Some(thread) = unsafe { state.as_mut() } {
            thread.stream.prepare_for_exit();
        }
        (state, ())
    });
}

/// In the order in which they may nest.
fn locks() -> [&'static RawLock; 5] {
    [thread::lock(), slots::lock(), names::lock(), crate::devices::lock(), recorder::lock()]
}

/// Markers are dropped from here until after the fork: other handlers run with our locks held.
extern "C" fn before_fork() {
    reentrancy::suspend();
    locks().iter().for_each(|lock| lock.hold_for_fork());
}

extern "C" fn after_fork() {
    locks().iter().for_each(|lock| lock.release_after_fork());
    reentrancy::resume();
}

extern "C" fn in_child() {
    let _errno = ErrnoLocation::here().keep();
    locks().iter().for_each(|lock| lock.release_after_fork());
    FORKS.fetch_add(1, Relaxed);
    recorder::leave_parents_file(reentrancy::was_in_marker());
    crate::sampler::forget();
    crate::devices::forget();
    // SAFETY: the key holds null or this thread's state. A marker that the fork interrupted goes
    // on with a chunk that is still memory, only no longer the parent's.
    let own = unsafe { THREAD_EXIT.watched().cast::<Thread>().as_mut() };
    if let Some(thread) = own {
        thread.stream.disown();
        thread.is_stale = true;
    }
    reentrancy::resume();
}
