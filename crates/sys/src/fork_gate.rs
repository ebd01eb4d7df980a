//! Keeping `fork` from happening while this library walks the loader's objects.
//!
//! glibc does not reset the lock of `dl_iterate_phdr` in a child, which would hang at its own first
//! walk or `dlopen`. Each side waits for the other for at most a second.

use core::cell::Cell;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use core::time::Duration;

static WALKS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

std::thread_local! {
    /// How many walks and forks this thread is within. It does not wait for itself.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

fn wait_for_none(count: &AtomicUsize, mut patience: impl Iterator) {
    while count.load(SeqCst) > 0 && patience.next().is_some() {
        let _guest =
            (crate::errno::ErrnoLocation::here().keep(), crate::lock::Uncancellable::new());
        std::thread::sleep(Duration::from_micros(100));
    }
}

const NAPS: core::ops::Range<u32> = 0..6000;

extern "C" fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    if DEPTH.replace(DEPTH.get() + 1) == 0 {
        wait_for_none(&WALKS, NAPS);
    }
}

extern "C" fn in_parent() {
    DEPTH.set(DEPTH.get() - 1);
    FORKS.fetch_sub(1, SeqCst);
}

extern "C" fn in_child() {
    DEPTH.set(DEPTH.get() - 1);
    FORKS.store(0, SeqCst);
    if DEPTH.get() == 0 {
        WALKS.store(0, SeqCst);
    }
}

/// Runs `walk` while no other thread forks.
pub fn without_forks(walk: impl FnOnce()) {
    static HAS_HANDLERS: AtomicBool = AtomicBool::new(false);
    let is_outermost = DEPTH.replace(DEPTH.get() + 1) == 0;
    if is_outermost {
        if !HAS_HANDLERS.swap(true, SeqCst) {
            // SAFETY: the C library forgets the handlers when this library is unloaded.
            unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        }
        let mut patience = NAPS;
        WALKS.fetch_add(1, SeqCst);
        while FORKS.load(SeqCst) > 0 && !patience.is_empty() {
            WALKS.fetch_sub(1, SeqCst);
            wait_for_none(&FORKS, &mut patience);
            WALKS.fetch_add(1, SeqCst);
        }
    }
    walk();
    if is_outermost {
        WALKS.fetch_sub(1, SeqCst);
    }
    DEPTH.set(DEPTH.get() - 1);
}
