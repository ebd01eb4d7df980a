//! Keeping the host's signals from threads that it did not make.

use core::{mem, ptr};

/// Runs `work` with every signal blocked. Threads that it makes, a vendor's too, inherit that.
pub fn blocked<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(libc::sigset_t);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the pointer is to a live set.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
        }
    }
    // SAFETY: all-zero is a valid signal set, and every pointer is to a live local.
    let _restore = unsafe {
        let [mut all, mut before]: [libc::sigset_t; 2] = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        Restore(before)
    };
    work()
}
