//! Holding the host's signals off for a while.

use core::{mem, ptr};

/// Keeps this thread's signals waiting until it drops, so that no handler can jump or fork out of
/// what it guards. Threads that are made meanwhile, a vendor's too, inherit the mask.
///
/// Faults stay unblocked: a blocked one would end the host without its handler.
pub struct Deferred(libc::sigset_t);

impl Deferred {
    #[expect(clippy::new_without_default, reason = "it changes the thread's state")]
    pub fn new() -> Self {
        use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        Self::all_but(&[SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS])
    }

    pub fn around<R>(work: impl FnOnce() -> R) -> R {
        let _deferred = Self::new();
        work()
    }

    fn all_but(exceptions: &[libc::c_int]) -> Self {
        // SAFETY: all-zero is a valid signal set, and every pointer is to a live local.
        unsafe {
            let [mut all, mut before]: [libc::sigset_t; 2] = mem::zeroed();
            libc::sigfillset(&mut all);
            exceptions.iter().for_each(|&signal| _ = libc::sigdelset(&mut all, signal));
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
            Self(before)
        }
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        // SAFETY: the pointer is to a live set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Runs `work` with every signal blocked, so that the threads that it makes take none of the host's.
pub fn blocked<R>(work: impl FnOnce() -> R) -> R {
    let _all = Deferred::all_but(&[]);
    work()
}

/// Whether this thread is in a handler that runs on an alternate stack.
pub fn is_on_alternate_stack() -> bool {
    // SAFETY: all-zero is a valid `stack_t`, and the pointer is to a live local.
    unsafe {
        let mut stack: libc::stack_t = mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut stack);
        stack.ss_flags & libc::SS_ONSTACK != 0
    }
}
