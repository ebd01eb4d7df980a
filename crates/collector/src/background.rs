//! Threads of our own. They take none of the host's signals, and never keep the process alive.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use rangemark_sys::{descriptor, signals};
use std::io;
use std::thread::{self, Thread};

static RUNNING: AtomicU32 = AtomicU32::new(0);

/// `work` has to return once it finds that it [`is_alone`].
pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let builder = thread::Builder::new().name("rangemark".into()).stack_size(1 << 20);
    let run = || {
        RUNNING.fetch_add(1, Relaxed);
        // Markers in the host's allocator are not to make ranges of our work.
        crate::reentrancy::ignoring_markers(work);
        RUNNING.fetch_sub(1, Relaxed);
    };
    signals::blocked(|| builder.spawn(run)).map(|handle| handle.thread().clone())
}

/// Whether `main` has left by `pthread_exit` and the host's other threads have ended, so that the
/// process waits for ours.
pub(crate) fn is_alone() -> bool {
    let mut buffer = [0; 512];
    let status = descriptor::read_start(c"/proc/self/stat", &mut buffer);
    let after_name = status.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    let mut fields = after_name.trim_ascii().split(|&byte| byte == b' ');
    // The state is the third field, and the count of threads, with the dead `main`, the twentieth.
    fields.next() == Some(b"Z")
        && fields.nth(16).and_then(|count| str::from_utf8(count).ok()?.parse().ok())
            == Some(RUNNING.load(Relaxed) + 1)
}

/// In a forked child, which has none of them.
pub(crate) fn forget() {
    RUNNING.store(0, Relaxed);
}
