//! Threads of our own. They take none of the host's signals, and never keep the process alive.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use rangemark_sys::{descriptor, signals, status};
use std::io;
use std::thread::{self, Thread};

static RUNNING: AtomicU32 = AtomicU32::new(0);

/// `work` has to return once it finds that it [`is_alone`].
pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let builder = thread::Builder::new().name("rangemark".into()).stack_size(1 << 20);
    signals::blocked(|| builder.spawn(|| counted(work))).map(|handle| handle.thread().clone())
}

/// Runs `work` on the calling thread, which is one of ours.
pub(crate) fn counted(work: impl FnOnce()) {
    RUNNING.fetch_add(1, Relaxed);
    // Markers in the host's allocator are not to make ranges of our work.
    crate::reentrancy::ignoring_markers(work);
    RUNNING.fetch_sub(1, Relaxed);
}

/// Whether `main` has left by `pthread_exit` and the host's other threads have ended, so that the
/// process waits for ours.
pub(crate) fn is_alone() -> bool {
    let mut buffer = [0; 512];
    let line = descriptor::read_start(c"/proc/self/stat", &mut buffer);
    // The count of threads includes the dead `main`.
    status::field(line, status::STATE) == Some("Z")
        && status::field(line, status::THREADS).and_then(|count| count.parse().ok())
            == Some(RUNNING.load(Relaxed) + 1)
}

/// In a forked child, which has none of our threads.
pub(crate) fn forget() {
    RUNNING.store(0, Relaxed);
}
