//! What happens when a thread exits, the process forks, or the process exits.

use super::thread::{self, Thread};
use super::{coroutines, mail, pool, slots};
use crate::counters::Registry;
use crate::outputs::Outputs;
use crate::{devices, epoch, lease, names, outputs, recorder, reentrancy, sampler, window};
use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use once_cell::race::OnceRef;
use rangemark_abi::hub::Hub;
use rangemark_sys::boundary::guarded;
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::host;
use rangemark_sys::lock::RawLock;
use rangemark_sys::signals::Deferred;
use rangemark_sys::thread_exit::ThreadExit;

static THREAD_EXIT: ThreadExit = ThreadExit::new(on_thread_exit);

static HUB: OnceRef<'static, Hub> = OnceRef::new();

pub(super) fn hub() -> Option<&'static Hub> {
    HUB.get()
}

/// A marker may stand under a lock of the host's, in its allocator or in a signal handler. A constructor
/// has the loader's lock anyway, so it does what needs the loader.
pub(super) extern "C" fn prepare(hub: &'static Hub, is_loading: bool) {
    let _ = HUB.set(hub);
    if is_loading {
        let load = || {
            let _loaded = (outputs::sinks(), Registry::shared());
            // A fork that waits for the loading may hold the lock under which handlers are registered.
            hub.request.loading.store(0, core::sync::atomic::Ordering::SeqCst);
            install();
        };
        reentrancy::ignoring_markers(|| guarded(load));
    }
}

/// Registers the handlers, once.
pub(super) fn install() {
    epoch::begin();
    if THREAD_EXIT.install() {
        // SAFETY: the handlers' code was pinned before its table was published.
        unsafe {
            host::at_fork([Some(before_fork), Some(after_fork), Some(in_child)]);
            host::at_exit(on_exit);
        }
    }
}

/// Has `thread` retired when the calling thread exits.
pub(super) fn watch(thread: *mut Thread) {
    THREAD_EXIT.watch(thread.cast());
}

/// Runs `work` on this thread's state, if it has one, after the state has taken in its last ends.
/// `work` gives the state to keep.
fn at_the_end(work: impl FnOnce(&'static mut Thread) -> *mut Thread) {
    thread::while_busy(|state| {
        // SAFETY: the state is this thread's, is never freed, and nothing else reaches it meanwhile.
        let Some(thread) = (unsafe { state.as_mut::<'static>() }) else { return (state, ()) };
        window::catch_up();
        thread.leave_earlier_era();
        thread.end_mailed();
        (work(thread), ())
    });
}

extern "C" fn on_thread_exit(_: *mut c_void) {
    if settle_after_raw_fork().is_none() {
        return;
    }
    at_the_end(|thread| {
        // Another key's destructor may still end the open ranges.
        if !thread.stack.open().is_empty() && thread.reprieves < 2 {
            thread.reprieves += 1;
            watch(thread);
            return thread;
        }
        thread.retire();
        ptr::null_mut()
    });
}

pub(super) extern "C" fn on_exit() {
    let _errno = ErrnoLocation::here().keep();
    if settle_after_raw_fork().is_none() {
        return;
    }
    // The exit is noted even if it comes from a signal handler that interrupted a marker.
    reentrancy::ignoring_markers(|| {
        window::catch_up();
        guarded(devices::finish);
        recorder::note_exit();
        guarded(window::dismiss_guests);
    });
    at_the_end(|thread| {
        thread.stream.prepare_for_exit();
        thread.aggregator.latest.prepare_for_exit();
        recorder::flush_if_exiting();
        thread
    });
}

/// The collector's locks, in the order in which they may nest.
fn locks() -> [&'static RawLock; 8] {
    [
        window::lock(),
        pool::lock(),
        mail::lock(),
        coroutines::lock(),
        slots::lock(),
        names::lock(),
        devices::lock(),
        recorder::lock(),
    ]
}

/// Markers are dropped from here until after the fork: other handlers run with our locks held.
extern "C" fn before_fork() {
    settle_after_raw_fork();
    reentrancy::suspend();
    if !epoch::is_in_unsettled_child() {
        locks().iter().for_each(|lock| lock.hold_for_fork());
    }
    HAS_LOCKS.set(!epoch::is_in_unsettled_child());
}

std::thread_local! {
    /// Whether this thread's fork has found the collector in a state that a child can go on from.
    static HAS_LOCKS: core::cell::Cell<bool> = const { core::cell::Cell::new(false) };
}

extern "C" fn after_fork() {
    locks().iter().for_each(|lock| lock.release_after_fork());
    reentrancy::resume();
}

extern "C" fn in_child() {
    let _errno = ErrnoLocation::here().keep();
    locks().iter().for_each(|lock| lock.release_after_fork());
    if HAS_LOCKS.get() {
        leave_parent(reentrancy::was_in_marker());
    }
    reentrancy::resume();
}

/// No thread's state is touched: a marker that the fork interrupted may be using its own. Each
/// thread sees the new epoch at its next marker.
fn leave_parent(is_in_marker: bool) {
    recorder::leave_parents_file(is_in_marker);
    lease::become_guest();
    crate::counters::leave_parents_pages(is_in_marker);
    sampler::forget();
    crate::background::forget();
    devices::forget();
    epoch::begin_in_child();
}

/// In a child that was made without the fork handlers: does their work late. None where that is not
/// safe, and then the child's markers count as dropped in its parent's recording.
///
/// A lock may have been held by a thread that the child lacks, and so may the allocator's, which
/// counters and GPU backends need.
pub(super) fn settle_after_raw_fork() -> Option<()> {
    static TRIED_IN: AtomicU32 = AtomicU32::new(0);
    if !epoch::is_in_unsettled_child() {
        return Some(());
    }
    let counters = Outputs::get().map(|outputs| &outputs.counters);
    let (_deferred, pid) = (Deferred::new(), std::process::id());
    let is_safe = counters.is_none_or(|counters| counters.chosen.is_empty() && !counters.wants_gpu)
        && TRIED_IN.swap(pid, Relaxed) != pid
        && locks().iter().all(|lock| lock.is_free());
    is_safe.then(|| leave_parent(false))
}
