//! What happens when a thread exits, the process forks, or the process exits.

use super::slots;
use super::thread::{self, Thread};
use crate::recorder;
use crate::{names, reentrancy};
use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::lock::RawLock;

const NO_KEY: u64 = u64::MAX;
static KEY: AtomicU64 = AtomicU64::new(NO_KEY);
static FORKS: AtomicU32 = AtomicU32::new(0);

fn key() -> Option<libc::pthread_key_t> {
    KEY.load(Acquire).try_into().ok()
}

/// Tells this process from its ancestors.
pub(super) fn forks() -> u32 {
    FORKS.load(Relaxed)
}

/// Registers the handlers, once. Their code was pinned before its table was published.
pub(super) fn install() {
    let mut key = 0;
    // SAFETY: the pointer is to a live local, and the handlers stay loaded.
    unsafe {
        if libc::pthread_key_create(&mut key, Some(on_thread_exit)) != 0 {
            key = libc::pthread_key_t::MAX;
        }
        if KEY.compare_exchange(NO_KEY, key as u64, AcqRel, Acquire).is_ok() {
            libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child));
            libc::atexit(on_exit);
        } else {
            libc::pthread_key_delete(key);
        }
    }
}

/// Has `thread` retired when the calling thread exits.
pub(super) fn watch(thread: *mut Thread) {
    if let Some(key) = key() {
        // SAFETY: the call refuses a key that is not valid.
        unsafe { libc::pthread_setspecific(key, thread.cast()) };
    }
}

extern "C" fn on_thread_exit(_: *mut c_void) {
    thread::while_busy(|state| {
        // SAFETY: the state is this thread's, is never freed, and nothing else reaches it meanwhile.
        let Some(thread) = (unsafe { state.as_mut::<'static>() }) else { return (state, ()) };
        // Another key's destructor may still end the open ranges. POSIX grants four rounds.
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
    let own =
        unsafe { key().and_then(|key| libc::pthread_getspecific(key).cast::<Thread>().as_mut()) };
    if let Some(thread) = own {
        thread.stream.disown();
        thread.is_stale = true;
    }
    reentrancy::resume();
}
